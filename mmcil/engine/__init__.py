"""Turns a config into steps and runs each on a stock mmengine Runner."""

import mmcil.compat  # noqa: F401
from mmcil.engine import hooks, importance, loops, optim, sampler  # noqa: F401
from mmcil.engine.carried import read_carried
from mmcil.engine.checkpoints import CARRIED, unwrapped
from mmcil.engine.frozen_features import TimmFeatures
from mmcil.engine.fusion import WeightFusionHook
from mmcil.engine.hardware import memory_per_process
from mmcil.engine.precision import Float32Conv2d, full_precision
from mmcil.engine.transition import load_grown

__all__ = [
    "CARRIED",
    "Float32Conv2d",
    "TimmFeatures",
    "WeightFusionHook",
    "full_precision",
    "load_grown",
    "memory_per_process",
    "read_carried",
    "unwrapped",
]
