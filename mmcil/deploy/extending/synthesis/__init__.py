"""Makes images of the old classes from the old model alone."""
