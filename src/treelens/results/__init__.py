"""Reads stored treebanks and systems back, and counts them on the same sentences."""
