"""Backbones, heads and a preprocessor that stock mmseg lacks."""
