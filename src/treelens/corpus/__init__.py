"""Treebanks: reading, writing, sampling and fetching."""
