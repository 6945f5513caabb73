"""Turns results into tables. Imports no torch."""
