"""Thesis section 4.2: PIFS and its baselines."""

from mmcil.seg.methods.few_shot import dynamic, fine_tuning, imprinting  # noqa: F401
