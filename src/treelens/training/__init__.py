"""The training loop and the biaffine parser."""
