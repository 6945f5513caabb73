"""Importing this makes stock OpenMMLab releases run on today's torch and on mmcv-lite.

It registers no model, loss or hook.
"""

import warnings

from mmcil.install import check_mmcv

check_mmcv()  # Must run before anything imports a damaged mmcv.

# ruff: noqa: E402
from mmcil.compat.checkpoints import load_from_hub, read_checkpoint, register_loaders
from mmcil.compat.config_bases import allow_shipped_bases
from mmcil.compat.mmcv_ops import supply_missing_ops

__all__ = ["load_from_hub", "read_checkpoint"]

supply_missing_ops()
register_loaders()
allow_shipped_bases()
# Notices about OpenMMLab's use of its own dependencies, on which a user cannot act.
warnings.filterwarnings("ignore", r"indexing with dtype torch.uint8|torch.meshgrid: in an")
warnings.filterwarnings("ignore", r"pkg_resources is deprecated|``build_loss``|`torch\.jit\.")
warnings.filterwarnings("ignore", r"Default ``avg_non_ignore`` is False")
