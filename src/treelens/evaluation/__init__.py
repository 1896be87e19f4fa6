"""Protocols and counts against gold trees."""
