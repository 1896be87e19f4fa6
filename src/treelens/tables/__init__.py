"""Builds a study's tables. Those that every study has are here, and a method's own are in its folder."""
