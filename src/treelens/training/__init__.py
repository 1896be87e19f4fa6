"""What trained methods share: their data, the training loop, resuming, and the tables that a training job leaves."""
