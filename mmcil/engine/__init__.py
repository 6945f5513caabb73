"""Turns a config into steps and runs each on a stock mmengine Runner."""

import mmcil.compat  # noqa: F401
from mmcil.engine.family.axes import ClassAxis
from mmcil.engine.family.base import FAMILIES, Family
from mmcil.engine.family.growth import class_axes, load_grown
from mmcil.engine.methods import importance  # noqa: F401
from mmcil.engine.methods.frozen_features import TimmFeatures
from mmcil.engine.methods.fusion import WeightFusionHook
from mmcil.engine.speed.precision import Float32Conv2d, full_precision
from mmcil.engine.training import hooks, loops, optim, sampler  # noqa: F401
from mmcil.engine.training.carried import read_carried
from mmcil.engine.training.checkpoints import CARRIED, unwrapped
from mmcil.engine.training.hardware import memory_per_process

__all__ = [
    "CARRIED",
    "FAMILIES",
    "ClassAxis",
    "Family",
    "Float32Conv2d",
    "TimmFeatures",
    "WeightFusionHook",
    "class_axes",
    "full_precision",
    "load_grown",
    "memory_per_process",
    "read_carried",
    "unwrapped",
]
