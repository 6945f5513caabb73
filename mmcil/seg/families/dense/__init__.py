"""Segmentors whose head ends in one layer with a map of logits for each class."""
