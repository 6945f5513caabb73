"""Detection and instance segmentation. Importing this registers mmcil's parts in mmdet."""

import mmcil.engine  # noqa: F401  (must precede mmdet, which needs the compatibility layer)

# isort: split
import mmdet.models  # noqa: F401

from mmcil.det import data, metric, previews, task  # noqa: F401
from mmcil.det.families.rcnn.model import IncrementalDetector
from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.det.methods import inits  # noqa: F401
from mmcil.det.methods.losses import DetectorDistillationLoss

__all__ = ["DetectorDistillationLoss", "IncrementalDetector", "Outputs"]
