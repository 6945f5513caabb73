"""Makes networks faster without changing the method."""
