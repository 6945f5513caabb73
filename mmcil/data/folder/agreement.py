"""Compares a folder's labels in two formats, such as a tool's own files and their export."""

from collections import defaultdict

import numpy as np

from mmcil.data.folder.contents import Contents, Sample
from mmcil.scenario.classes import plain_name

BOX_TOLERANCE = 2.0
"""The tolerance in pixels. Formats round corners, and VOC counts them from 1."""


def _boxes(contents: Contents, sample: Sample) -> dict[str, np.ndarray]:
    """Return each class's ``(N, 4)`` boxes, with sorted columns so that box order is ignored."""
    boxes = defaultdict(list)
    for found in sample["instances"]:
        boxes[plain_name(contents.names[found["bbox_label"]])].append(found["bbox"])
    return {name: np.sort(own, 0) for name, own in boxes.items()}


def _classes(contents: Contents, sample: Sample) -> set[str]:
    return {plain_name(contents.names[c]) for c in contents.image_counts([sample])}


def disagreement(chosen: Contents, other: Contents) -> str | None:
    """Return the path of an image that ``other`` labels differently from ``chosen``, if any."""
    samples = {sample["img_path"]: sample for sample in chosen.samples}
    for theirs in (sample for sample in other.samples if other.image_counts([sample])):
        ours = samples.get(theirs["img_path"])
        if ours is None or _classes(chosen, ours) != _classes(other, theirs):
            return theirs["img_path"]
        if chosen.kind == other.kind == "objects":
            own = _boxes(chosen, ours)
            for name, boxes in _boxes(other, theirs).items():
                if boxes.shape != own[name].shape or abs(boxes - own[name]).max() > BOX_TOLERANCE:
                    return theirs["img_path"]
    return None
