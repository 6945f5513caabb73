"""Reads and checks a run's config, and derives each step's config from it."""
