"""Reads scribbles: ScribbleSup's XML, or PNG files in which 255 is unlabelled."""

import zlib
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from mmcil.data.formats.masks import read_mask
from mmcil.data.images import checked_mask, inspect_image, present_values, reading
from mmcil.errors import InputError
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.scenario import ClassList

STROKE_WIDTH = 3
SCRIBBLESUP_TAGS = {
    "plane": "aeroplane",
    "bike": "bicycle",
    "table": "diningtable",
    "plant": "pottedplant",
    "monitor": "tvmonitor",
}


def _strokes(path: str) -> tuple[list[tuple[str, np.ndarray]], int]:
    with reading(path, "scribble file") as content:
        strokes = []
        for stroke in ElementTree.fromstring(content).iter("polygon"):
            points = [[float(p.findtext(k, "")) for k in "XY"] for p in stroke.iter("point")]
            if points:
                strokes.append((stroke.findtext("tag", ""), np.array(points).astype(np.int32)))
    return strokes, zlib.crc32(content)


def inspect_scribbles(image_path: str, path: str) -> list[Any]:
    """Return a checksum, and then the tags or ids that the file holds."""
    if path.lower().endswith(".xml"):
        strokes, checksum = _strokes(path)
        return [checksum, *sorted({tag for tag, _ in strokes})]
    mask, checksum = checked_mask(path, inspect_image(image_path))
    return [checksum, *(value for value in present_values(mask) if value != IGNORED)]


def tag_id(tag: str | int, classes: ClassList, path: str) -> int:
    """Return the class id of a stroke's tag or a PNG's value."""
    if isinstance(tag, str) and classes.get(tag) is None:
        tag = SCRIBBLESUP_TAGS.get(tag.strip().casefold(), tag)
    try:
        return classes.find(tag, path)
    except InputError as error:
        raise InputError(f"The scribble file {error}") from None


def stroke_map(strokes: list[tuple[int, np.ndarray]], height: int, width: int) -> np.ndarray:
    """Draw open polylines with their class ids. Later ones win, and the rest is unlabelled."""
    labels = np.full((height, width), UNLABELLED, np.uint8)
    for class_id, points in strokes:
        line = np.zeros_like(labels)
        points = np.vstack([points, points[-1:]]).clip(0, (width - 1, height - 1))
        cv2.polylines(line, [points.astype(np.int32)], False, (1,))
        labels[cv2.dilate(line, np.ones((STROKE_WIDTH,) * 2, np.uint8)) > 0] = class_id
    return labels


def read_scribbles(path: str, classes: ClassList, height: int, width: int) -> np.ndarray:
    """Return an image's ``(H, W)`` class ids."""
    if not path.lower().endswith(".xml"):
        mask = read_mask(path)
        return np.where(mask == IGNORED, np.uint8(UNLABELLED), mask)
    strokes = [(tag_id(tag, classes, path), points) for tag, points in _strokes(path)[0]]
    return stroke_map(strokes, height, width)
