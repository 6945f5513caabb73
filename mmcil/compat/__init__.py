"""Importing this makes stock OpenMMLab releases run on today's torch and on mmcv-lite.

It registers no model, loss or hook.
"""

from mmcil.compat.checkpoints import read_checkpoint, register_loaders
from mmcil.compat.mmcv_ops import supply_missing_ops

__all__ = ["read_checkpoint"]

supply_missing_ops()
register_loaders()
