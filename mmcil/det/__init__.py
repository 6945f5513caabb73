"""Detection and instance segmentation. Importing this registers mmcil's parts in mmdet."""

import mmcil.engine  # noqa: F401  (must precede mmdet, which needs the compatibility layer)

# isort: split
import mmdet.models  # noqa: F401

from mmcil.det import data, metric, previews, task  # noqa: F401
from mmcil.det.families.base import DetectorFamily
from mmcil.det.families.rcnn import family  # noqa: F401
from mmcil.det.families.rcnn.model import IncrementalDetector
from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.det.methods import ilod, inits, mma  # noqa: F401
from mmcil.det.methods.losses import DetectorDistillationLoss

__all__ = ["DetectorDistillationLoss", "DetectorFamily", "IncrementalDetector", "Outputs"]
