"""Thesis section 4.3: STRICT and its baselines. Unseen classes have the last channels."""

from mmcil.seg.methods.zero_label import cagnet, labellers, losses, zs3  # noqa: F401
