"""Adds classes to a trained stock model: what ``mmcil extend`` does."""
