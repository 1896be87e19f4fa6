"""What the shared steps do. Each function reads a job's inputs and writes its outputs."""
