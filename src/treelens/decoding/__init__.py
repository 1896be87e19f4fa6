"""Compiled decoders from score matrices to trees."""
