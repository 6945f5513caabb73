"""Detection and instance segmentation. Importing this registers mmcil's parts in mmdet."""

import mmcil.engine  # noqa: F401  (must precede mmdet, which needs the compatibility layer)

# isort: split
import mmdet.models  # noqa: F401

from mmcil.det import data, inits, metric, previews, task  # noqa: F401
from mmcil.det.detector import IncrementalDetector
from mmcil.det.losses import DetectorDistillationLoss
from mmcil.det.outputs import Outputs

__all__ = ["DetectorDistillationLoss", "IncrementalDetector", "Outputs"]
