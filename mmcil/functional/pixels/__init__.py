"""Pixel losses that run on one strip of upsampled rows at a time."""
