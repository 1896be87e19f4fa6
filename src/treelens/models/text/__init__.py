"""Tokenizers, and from words to pieces. Nothing here imports torch."""
