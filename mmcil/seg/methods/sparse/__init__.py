"""Thesis section 5.2: losses for points and scribbles."""

from mmcil.seg.methods.sparse import baselines, losses  # noqa: F401
