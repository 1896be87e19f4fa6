"""What the shared steps do. Each function has the name of its rule."""
