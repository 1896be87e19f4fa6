"""A study's config: its file, its keys and their defaults, and errors that name the key."""
