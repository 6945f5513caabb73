"""Keeps memory small in images with thousands of objects, where stock parts take gigabytes."""

import copy
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.models.task_modules import AssignResult
from mmdet.registry import TRANSFORMS
from mmengine.structures import InstanceData

from mmcil.data.formats.run_lengths import encoded_mask, patch_of

MOST_BITMAP_BYTES = 1 << 28
MOST_PAIRS = 1 << 24
"""The most anchor-object pairs whose overlaps are held in memory at once."""
ZOOM = 4


def _outlines(mask: Any, height: int, width: int) -> list[list[float]]:
    """Return the polygons around a mask's parts. Holes in them are lost."""
    if isinstance(mask, list):
        return mask
    patch, corner = patch_of(encoded_mask(mask, height, width))
    # A contour runs through the centres of the outer pixels, so the mask is enlarged first.
    zoomed = patch.view(np.uint8).repeat(ZOOM, 0).repeat(ZOOM, 1)
    contours, _ = cv2.findContours(zoomed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [((own[:, 0] / ZOOM).round() + corner).ravel().tolist() for own in contours]


@TRANSFORMS.register_module()
class LoadCrowdedAnnotations(LoadAnnotations):
    """Loads polygons in place of one bitmap per object, if those would be too large."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        objects, (height, width) = results.get("instances", []), results["ori_shape"]
        if not self.with_mask or len(objects) * height * width <= MOST_BITMAP_BYTES:
            return super().transform(results)
        results["instances"] = [dict(x, mask=_outlines(x["mask"], height, width)) for x in objects]
        as_polygons = copy.copy(self)
        as_polygons.poly2mask = False
        return LoadAnnotations.transform(as_polygons, results)


class ChunkedAssigner:
    """Gives a ``MaxIoUAssigner`` a few objects at a time.

    Anchors are positive, negative and ignored as they would be without chunks. An anchor that
    several chunks claim goes to the chunk that it overlaps most.
    """

    def __init__(self, assigner: Any) -> None:
        self.assigner = assigner

    def assign(
        self, anchors: InstanceData, objects: InstanceData, ignored: InstanceData | None = None
    ) -> AssignResult:
        """Return what the stock method of this name returns."""
        size = max(MOST_PAIRS // max(len(anchors), 1), 1)
        whole = self.assigner.assign(anchors, objects[:size] if len(objects) else objects, ignored)
        for start in range(size, len(objects), size):
            part = self.assigner.assign(anchors, objects[start : start + size], ignored)
            claimed, claims = whole.gt_inds > 0, part.gt_inds > 0
            taken = torch.where(claimed == claims, part.max_overlaps > whole.max_overlaps, claims)
            whole = AssignResult(
                len(objects),
                torch.where(taken, part.gt_inds + start * claims, whole.gt_inds),
                torch.where(taken, part.max_overlaps, whole.max_overlaps),
                torch.where(taken, part.labels, whole.labels),
            )
        return whole
