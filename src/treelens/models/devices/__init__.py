"""Where and in what precision a model runs."""
