"""Semantic segmentation. Importing this registers mmcil's parts in mmseg's registries."""

import mmcil.engine  # noqa: F401  (must precede mmseg, which needs the compatibility layer)

# isort: split
import mmseg.models  # noqa: F401

from mmcil.engine.named_loss import NamedLoss
from mmcil.engine.transition import StepTransitionHook
from mmcil.seg import (  # noqa: F401
    data,
    deeplab,
    few_shot,
    inplace_abn,
    metric,
    pictures,
    preprocessor,
    sparse,
    tags,
    task,
    wide_resnet,
    zero_label,
)
from mmcil.seg.inits import BackgroundInit
from mmcil.seg.losses import BatchLoss, PixelLoss, SupervisedLoss
from mmcil.seg.outputs import Batch, Outputs
from mmcil.seg.passes import PassHook
from mmcil.seg.segmentor import IncrementalSegmentor

__all__ = [
    "BackgroundInit",
    "Batch",
    "BatchLoss",
    "IncrementalSegmentor",
    "NamedLoss",
    "Outputs",
    "PassHook",
    "PixelLoss",
    "StepTransitionHook",
    "SupervisedLoss",
]
