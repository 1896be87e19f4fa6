"""The forward passes that methods share, and the trial that tests each against transformers' own."""
