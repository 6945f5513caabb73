"""Thumbnails of a detector's boxes and masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from pycocotools import mask as rle
from torchvision.ops import box_iou

from mmcil.data.formats.run_lengths import encoded_mask
from mmcil.engine.run.previews import Preview, PreviewHook, thumbnail
from mmcil.engine.task.base import Settings
from mmcil.labels import IGNORED

LEAST_SCORE = 0.5
MOST_BOXES = 12


@HOOKS.register_module()
class StepPreviewHook(PreviewHook):
    """Scores each class by the mean confidence with which its objects are found."""

    def _drawing(self, boxes: Any, labels: list[int], masks: Sequence[Any], size: Any) -> Settings:
        corners = (100 * boxes.double() / torch.tensor(size[::-1] * 2)).round(decimals=1).tolist()
        drawing = {}
        if len(masks):
            painted = np.full(size, IGNORED, np.uint8)
            for mask, label in reversed(list(zip(masks, labels, strict=True))):
                painted[mask] = label
            drawing = self.drawn(thumbnail(painted))
        listed = [[*box, label] for box, label in zip(corners, labels, strict=True)]
        return dict(drawing, boxes=listed, shown=sorted(set(labels)))

    def preview(self, sample: Any) -> Preview:
        size, found = tuple(sample.ori_shape), sample.pred_instances
        found = found[found.scores >= LEAST_SCORE]
        found = found[found.scores.argsort(descending=True)[:MOST_BOXES]].cpu()
        objects = [x for x in sample.instances if not x["ignore_flag"]][:MOST_BOXES]
        boxes = torch.tensor([x["bbox"] for x in objects]).view(-1, 4)
        labels = torch.tensor([x["bbox_label"] for x in objects], dtype=torch.long)
        matches = (box_iou(boxes, found.bboxes) >= 0.5) & (labels[:, None] == found.labels)
        best = torch.nn.functional.pad(matches * found.scores, (0, 1)).amax(1)
        scores = {c: 100 * best[labels == c].mean().item() for c in set(labels.tolist())}
        masks, true_masks = [], []
        if "masks" in found:
            masks = list(found.masks.numpy())
            true_masks = [rle.decode(encoded_mask(x["mask"], *size)) > 0 for x in objects]
        return Preview(
            self._drawing(boxes, labels.tolist(), true_masks, size),
            self._drawing(found.bboxes, found.labels.tolist(), masks, size),
            scores,
        )
