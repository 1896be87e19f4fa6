"""The tables that compare systems. Each function gives one language's rows of one table."""
