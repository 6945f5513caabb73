"""Reads and checks images and annotations. Imports neither mmseg nor mmdet."""
