"""Downloads benchmark data sets, and lays them out as mmseg expects."""

from mmcil.prepare.ade import prepare_ade
from mmcil.prepare.voc import prepare_voc

__all__ = ["prepare_ade", "prepare_voc"]
