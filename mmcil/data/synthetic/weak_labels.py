"""Draws points and scribbles from a dense mask, for data sets that have no real ones."""

from collections.abc import Collection, Iterator

import cv2
import numpy as np

from mmcil.data.formats.clicks import Click
from mmcil.data.formats.scribbles import stroke_map
from mmcil.data.images import present_values
from mmcil.labels import UNLABELLED

# A class's largest region is always marked. Others must cover this share of the image.
SMALLEST_REGION = 0.002
STROKE_CORNERS = 3


def _regions(
    mask: np.ndarray, classes: Collection[int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each region's class, ``(N, 2)`` pixel x and y, and ``(N,)`` distances to its edge."""
    for class_id in (value for value in present_values(mask) if value in classes):
        inside = (mask == class_id).astype(np.uint8)
        _, numbers, boxes, _ = cv2.connectedComponentsWithStats(inside)
        depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        areas = boxes[1:, cv2.CC_STAT_AREA]
        for number in np.nonzero(areas >= min(SMALLEST_REGION * mask.size, areas.max()))[0] + 1:
            rows, columns = np.nonzero(numbers == number)
            yield class_id, np.stack([columns, rows], 1), depth[rows, columns].astype(float)


def draw_points(mask: np.ndarray, classes: Collection[int], seed: int) -> list[Click]:
    """Click once in each region, preferring pixels far from its edge, as people do."""
    generator = np.random.default_rng(seed)
    clicks = []
    for class_id, pixels, depth in _regions(mask, classes):
        x, y = generator.choice(pixels, p=depth / depth.sum()).tolist()
        clicks.append((x, y, class_id))
    return clicks


def draw_scribbles(mask: np.ndarray, classes: Collection[int], seed: int) -> np.ndarray:
    """Draw one bent stroke through each region. Pixels outside it stay unlabelled."""
    generator = np.random.default_rng(seed)
    strokes = [
        (class_id, generator.choice(pixels, STROKE_CORNERS, p=depth / depth.sum()))
        for class_id, pixels, depth in _regions(mask, classes)
    ]
    labels = stroke_map(strokes, *mask.shape)
    return np.where(labels == mask, labels, np.uint8(UNLABELLED))
