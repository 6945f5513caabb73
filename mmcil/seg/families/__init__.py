"""The families of segmentors."""
