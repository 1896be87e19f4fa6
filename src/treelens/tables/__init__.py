"""The tables that compare systems. Most functions give one language's rows of one table."""
