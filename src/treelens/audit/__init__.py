"""Traces stored files and numbers back to their treebanks and models."""
