"""What a two-stage detector computes, as its distillation losses see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from mmcil.compat import private
from mmcil.engine.family.step_model import encode
from mmcil.engine.speed.frozen_layers import Maps


class Outputs(NamedTuple):
    """One network's outputs. The last three are None unless a loss asks for them.

    Attributes:
        features: Per level, ``(B, D, h, w)``.
        objectness: Per level, the RPN's ``(B, A, h, w)`` logits.
        anchor_deltas: Per level, the RPN's ``(B, 4 A, h, w)`` deltas.
        logits: ``(R, C + 1)`` on the distilled RoIs, with background last.
        deltas: ``(R, 4 C)`` on the same RoIs.
        masks: ``(R, C, h, w)`` logits on the same RoIs.
    """

    features: Sequence[Tensor]
    objectness: Sequence[Tensor]
    anchor_deltas: Sequence[Tensor]
    logits: Any = None
    deltas: Any = None
    masks: Any = None


def first_stage(detector: Any, images: Tensor, frozen: Maps | None = None) -> Outputs:
    """Run the encoder and the RPN's layers."""
    features = encode(detector, images, frozen)
    # mmdet casts boxes to the type of the features, and compiled RoIAlign needs this layout.
    poolable = tuple(level.to(images.dtype).contiguous() for level in features)
    return Outputs(poolable, *detector.rpn_head(features))


def second_stage(detector: Any, first: Outputs, rois: Tensor, with_masks: bool) -> Outputs:
    """Add the RoI head's outputs on ``(R, 5)`` RoIs."""
    head = detector.roi_head
    boxes = private.box_outputs(head, first.features, rois)
    masks = None
    if with_masks and head.share_roi_extractor:
        masks = head.mask_head(boxes["bbox_feats"])
    elif with_masks:
        masks = private.mask_logits(head, first.features, rois)
    return first._replace(logits=boxes["cls_score"], deltas=boxes["bbox_pred"], masks=masks)


def proposals(detector: Any, first: Outputs, samples: Sequence[Any], settings: Any) -> list[Any]:
    """Return each image's proposals in the input's coordinates, best first."""
    metas = [sample.metainfo for sample in samples]
    return detector.rpn_head.predict_by_feat(
        first.objectness, first.anchor_deltas, batch_img_metas=metas, cfg=settings
    )
