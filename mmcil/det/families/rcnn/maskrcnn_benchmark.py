"""The anchors and box coding of maskrcnn-benchmark, and the weights that MMA's fork of it saves.

Its boxes include their last pixel, so a width is ``x2 - x1 + 1``. mmdet's ``Legacy`` parts count
so too, but round the anchors otherwise and decode each side half a pixel further out.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder
from mmdet.registry import TASK_UTILS
from torch import Tensor

from mmcil.errors import InputError

EPSILON = 1e-5
LAST_PIXEL = (0, 0, 1, 1)
NAMES = {
    r"backbone\.body\.(stem\.)?": "backbone.",
    r"rpn\.head\.conv": "rpn_head.rpn_conv",
    r"rpn\.head\.cls_logits": "rpn_head.rpn_cls",
    r"rpn\.head\.bbox_pred": "rpn_head.rpn_reg",
    r"roi_heads\.box\.feature_extractor\.head": "roi_head.shared_head",
    r"roi_heads\.box\.predictor\.cls_score": "roi_head.bbox_head.fc_cls",
    r"roi_heads\.box\.predictor\.bbox_pred": "roi_head.bbox_head.fc_reg",
    r"roi_heads\.mask\.predictor\.conv5_mask": "roi_head.mask_head.upsample",
    r"roi_heads\.mask\.predictor\.mask_fcn_logits": "roi_head.mask_head.conv_logits",
}
"""The rest of a C4 model is its anchors, and the box head's ``layer4`` again for the masks."""
BACKGROUND_ROWS = {"fc_reg": 4, "conv_logits": 1}


@TASK_UTILS.register_module()
class InclusiveAnchorGenerator(AnchorGenerator):
    """Rounds each shape to whole pixels before scaling it, and centres it on its cell."""

    def gen_single_level_base_anchors(
        self, base_size: float, scales: Tensor, ratios: Tensor, center: Any = None
    ) -> Tensor:
        widths = (base_size / ratios.sqrt()).round()
        shapes = torch.stack([widths, (widths * ratios).round()], dim=1)
        reach = ((shapes[:, None] * scales[:, None]).flatten(0, 1) - 1) / 2
        return torch.cat([-reach, reach], dim=1) + (base_size - 1) / 2


@TASK_UTILS.register_module()
class InclusiveBoxCoder(DeltaXYWHBBoxCoder):
    """The stock coding of boxes that include their last pixel. Only growth is limited."""

    def __init__(self, **kwargs: Any) -> None:
        # With add_ctr_clamp, delta2bbox drops its limit on shrinking.
        super().__init__(add_ctr_clamp=True, ctr_clamp=math.inf, **kwargs)

    def encode(self, bboxes: Tensor, gt_bboxes: Tensor) -> Tensor:
        last = bboxes.new_tensor(LAST_PIXEL)
        return super().encode(bboxes + last, gt_bboxes + last)

    def decode(
        self, bboxes: Tensor, pred_bboxes: Tensor, max_shape: Sequence[int] | None = None
    ) -> Tensor:
        last = bboxes.new_tensor(LAST_PIXEL)
        boxes = super().decode(bboxes + last, pred_bboxes).reshape(-1, 4) - last
        if max_shape is not None:
            height, width = max_shape[:2]
            boxes = boxes.clamp(min=0).minimum(boxes.new_tensor([width, height] * 2) - 1)
        return boxes.reshape(pred_bboxes.shape)


def from_authors(saved: Mapping[str, Any], source: str) -> tuple[dict[str, Tensor], int]:
    """Return a Faster or Mask R-CNN C4 of MMA's code under our names, and its number of classes."""
    theirs = saved["model"] if isinstance(saved["model"], Mapping) else {}
    weights = {}
    for pattern, name in NAMES.items():
        for key, tensor in theirs.items():
            if found := re.match(rf"(module\.)?{pattern}", key):
                weights[name + key[found.end() :]] = tensor
    scores = weights.get("roi_head.bbox_head.fc_cls.weight")
    if scores is None or "roi_head.shared_head.layer4.0.conv1.weight" not in weights:
        raise InputError(
            f"{source} is neither mmcil's nor a Faster or Mask R-CNN C4 of maskrcnn-benchmark. "
            "Give the model_final.pth of such a run."
        )
    for key, tensor in list(weights.items()):
        layer, kind = key.split(".")[-2:]
        if layer == "fc_cls":  # Background goes from first to last.
            weights[key] = tensor.roll(-1, dims=0)
        elif layer in BACKGROUND_ROWS:
            weights[key] = tensor[BACKGROUND_ROWS[layer] :]
        elif kind == "running_var":  # Their frozen normalisation adds no epsilon.
            weights[key] = tensor - EPSILON
            weights[key.removesuffix(kind) + "num_batches_tracked"] = torch.tensor(0)
    return weights, len(scores) - 1
