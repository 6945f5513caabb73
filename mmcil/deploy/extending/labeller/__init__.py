"""Finds the folder's classes in images that have no labels for them."""
