"""A frozen backbone, and a head that ridge regression solves from running sums."""

from mmcil.projects.closed_form.backbone import FeatureCacheHook, FrozenFeatures
from mmcil.projects.closed_form.head import RidgeHead
from mmcil.projects.closed_form.hook import RidgeHook

from mmcil.functional import Sums

__all__ = ["FeatureCacheHook", "FrozenFeatures", "RidgeHead", "RidgeHook", "Sums"]
