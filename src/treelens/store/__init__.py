"""Stored files: Parquet schemas, atomic writes and provenance."""
