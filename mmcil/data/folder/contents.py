"""What a folder holds, whatever its format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from mmcil.data.formats.masks import read_colours, read_mask
from mmcil.data.formats.run_lengths import encoded_mask, paint
from mmcil.data.formats.scribbles import stroke_map
from mmcil.errors import check_choice
from mmcil.files import digest
from mmcil.labels import IGNORED, UNLABELLED

Sample = dict[str, Any]
"""An OpenMMLab data info, with its ``split``, its ``checksum`` and its ``counts`` by class id."""

UNITS = {
    "masks": "pixels",
    "objects": "boxes",
    "scribbles": "pixels",
    "points": "points",
    "tags": "tags",
}
"""The unit counted for each kind of label, from the most to the least informative kind."""
HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 50
FEWEST_TO_TRAIN = 5
"""``MOST_HELD_OUT`` and ``FEWEST_TO_TRAIN`` count images per class."""


@dataclass
class Contents:
    """A folder's classes and images.

    Attributes:
        format: The name of the annotation format.
        kind: One of ``UNITS``.
        names: Class names by id, from 0.
        background: The id of the background class, if there is one.
        raw_values: By class id, the value or colour that the annotation files use.
        colours: By class id, the RGB colour, if the folder gives one.
    """

    root: Path
    format: str
    kind: str
    names: list[str]
    background: int | None
    samples: list[Sample]
    raw_values: dict[int, str] = field(default_factory=dict)
    colours: dict[int, Sequence[int]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def image_counts(self, samples: Sequence[Sample]) -> Counter[int]:
        """Return how many of ``samples`` show each foreground class."""
        shown = (c for sample in samples for c in sample["counts"])
        return Counter(c for c in shown if c not in (self.background, IGNORED))

    def _held_out(self, samples: Sequence[Sample]) -> set[str]:
        """Pick validation images by a hash of their path, leaving each class enough to train."""
        left = self.image_counts(samples)
        wanted = {c: min(round(HELD_OUT_SHARE * n), MOST_HELD_OUT) for c, n in left.items()}
        held, start = set(), len(str(self.root))
        for sample in sorted(samples, key=lambda sample: digest(sample["img_path"][start:])):
            shown = left.keys() & sample["counts"]
            if any(wanted[c] > 0 for c in shown) and min(left[c] for c in shown) > FEWEST_TO_TRAIN:
                held.add(sample["img_path"])
                left.subtract(shown)
                wanted.update({c: wanted[c] - 1 for c in shown})
        return held

    def split(self, name: str) -> list[Sample]:
        """Return the images of ``train``, of ``val`` or ``all``.

        ``val`` is the folder's validation split, else its test split, else held-out images.
        """
        check_choice("split", name, ("train", "val", "all"))
        if name == "all":
            return self.samples
        train, val, test = (
            [sample for sample in self.samples if sample["split"] == split]
            for split in ("train", "val", "test")
        )
        if val or test:
            return train if name == "train" else val or test
        held = self._held_out(train)
        return [sample for sample in train if (sample["img_path"] in held) == (name == "val")]


def _painted_objects(sample: Mapping[str, Any]) -> np.ndarray:
    size = sample["height"], sample["width"]
    shapes = [(encoded_mask(x["mask"], *size), x["bbox_label"]) for x in sample["instances"]]
    # Small objects go on top, as a window does on its wall.
    shapes.sort(key=lambda shape: -int(rle.area(shape[0])))
    ignored = [(encoded_mask(mask, *size), IGNORED) for mask in sample.get("ignored_regions", ())]
    return paint(np.zeros(size, np.uint8), [*ignored, *shapes])


def _painted_marks(sample: Mapping[str, Any]) -> np.ndarray:
    lines = [(c, np.array(points)) for c, points in sample["marks"] if len(points) > 1]
    labels = stroke_map(lines, sample["height"], sample["width"])
    for class_id, ((x, y), *others) in sample["marks"]:
        if not others and 0 <= x < sample["width"] and 0 <= y < sample["height"]:
            labels[y, x] = class_id
    return np.where(labels == UNLABELLED, np.uint8(IGNORED), labels)


def read_labels(sample: Mapping[str, Any]) -> np.ndarray:
    """Return a data info's ``(H, W)`` class ids, with 255 for unlabelled pixels."""
    if "instances" in sample:
        return _painted_objects(sample)
    if "marks" in sample:
        return _painted_marks(sample)
    path = sample["seg_map_path"]
    values = read_colours(path) if sample.get("colour_mask") else read_mask(path)
    if "mask_ids" not in sample:
        return values
    if values.dtype == np.uint8:
        table = np.full(256, IGNORED, np.uint8)
        table[list(sample["mask_ids"])] = list(sample["mask_ids"].values())
        return cv2.LUT(values, table)
    labels = np.full(values.shape, IGNORED, np.uint8)
    for value, class_id in sample["mask_ids"].items():
        labels[values == value] = class_id
    return labels
