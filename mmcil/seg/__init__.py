"""Semantic segmentation. Importing this registers mmcil's parts in mmseg's registries."""

import mmcil.engine  # noqa: F401  (must precede mmseg, which needs the compatibility layer)

# isort: split
import mmseg.models  # noqa: F401

from mmcil.engine.family.growth import StepTransitionHook
from mmcil.engine.methods.named_loss import NamedLoss
from mmcil.seg import data, metric, pictures, task  # noqa: F401
from mmcil.seg.families.base import SegmentorFamily
from mmcil.seg.families.dense import family  # noqa: F401
from mmcil.seg.families.dense.classifiers import Classifier
from mmcil.seg.families.dense.model import IncrementalSegmentor
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods import few_shot, lwf, soft_labels, sparse, tags, zero_label  # noqa: F401
from mmcil.seg.methods.losses import BatchLoss, PixelLoss, SupervisedLoss
from mmcil.seg.methods.mib import BackgroundInit
from mmcil.seg.methods.passes import PassHook
from mmcil.seg.networks import deeplab, inplace_abn, preprocessor, wide_resnet  # noqa: F401

__all__ = [
    "BackgroundInit",
    "Batch",
    "BatchLoss",
    "Classifier",
    "IncrementalSegmentor",
    "NamedLoss",
    "Outputs",
    "PassHook",
    "PixelLoss",
    "SegmentorFamily",
    "StepTransitionHook",
    "SupervisedLoss",
]
