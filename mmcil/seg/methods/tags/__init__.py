"""Thesis section 5.3: WILSON, and the offline baselines that first generate masks from tags."""

from mmcil.seg.methods.tags import generators, offline, wilson  # noqa: F401
