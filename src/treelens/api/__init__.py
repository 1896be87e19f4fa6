"""The workflow's stages as functions on objects in memory, and readers for what it stored."""
