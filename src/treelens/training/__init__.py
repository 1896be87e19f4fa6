"""The training loop, and what each trained model learns from."""
