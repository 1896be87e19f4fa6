"""Language models: loading, word alignment and forward passes."""
