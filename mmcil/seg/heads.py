"""What a decode head must be like, so that mmcil can grow and distil it."""

from collections.abc import Mapping
from typing import Any

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import nn

from mmcil.errors import InputError
from mmcil.seg.families.dense.classifiers import Classifier, DilatedSum, LinearClassifier


def _objection(head: nn.Module) -> str | None:
    if not isinstance(head, BaseDecodeHead):
        return "it is not a BaseDecodeHead"
    for method in ("loss", "loss_by_feat", "predict", "predict_by_feat"):
        if getattr(type(head), method) is not getattr(BaseDecodeHead, method):
            return f"it has its own {method}(), so its output is not one map of class logits"
    if type(getattr(head, "conv_seg", None)) not in (nn.Conv2d, DilatedSum):
        return "it has no conv_seg convolution to grow"
    if head.conv_seg.out_channels != head.num_classes:
        return "its out_channels differs from its number of classes"
    return None


def adopt_head(head: Any, key: str, classifier: Mapping[str, Any] | None = None) -> None:
    """Refuse a head outside the contract, and give an accepted one its :class:`Classifier`."""
    if objection := _objection(head):
        raise InputError(
            f"{key} ({type(head).__name__}) cannot learn classes incrementally: {objection}. "
            "Use a head whose forward() returns the logits of conv_seg, such as ASPPHead, "
            "PSPHead, FCNHead, UPerHead or SegformerHead."
        )
    if classifier:
        head.conv_seg = MODELS.build({**classifier, "layer": head.conv_seg})
    elif not isinstance(head.conv_seg, Classifier):
        head.conv_seg.__class__ = LinearClassifier
