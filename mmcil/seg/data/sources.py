"""Follows pixels through a pipeline, so that labels can be placed after it.

In place of a mask the pipeline gets a map of pixel numbers. Whatever its transforms do, each
pixel of the result then says where it came from.
"""

from collections.abc import Sequence

import numpy as np

from mmcil.data.formats.clicks import Click
from mmcil.labels import IGNORED, UNLABELLED

FIRST_PIXEL = 256
"""The number of an image's first pixel. Lower values are a transform's padding."""


def numbered_pixels(height: int, width: int) -> np.ndarray:
    """Return the map that stands in for a mask."""
    return FIRST_PIXEL + np.arange(height * width, dtype=np.int32).reshape(height, width)


def follow(numbers: np.ndarray, values: np.ndarray, padding: int = IGNORED) -> np.ndarray:
    """Move a byte map of the original's size as the pipeline moved the image."""
    return np.concatenate([np.full(FIRST_PIXEL, padding, np.uint8), values.ravel()])[numbers]


def place_clicks(
    numbers: np.ndarray, clicks: Sequence[Click], height: int, width: int
) -> np.ndarray:
    """Return class ids with exactly one pixel for each click that the result still shows."""
    real = numbers >= FIRST_PIXEL
    labels = np.where(real, np.uint8(UNLABELLED), np.uint8(IGNORED))
    rows, columns = np.divmod(numbers.astype(np.int32) - FIRST_PIXEL, width)
    # In a shrunken image, a click may fall between the pixels that were kept.
    gaps = [
        np.hypot(np.diff(rows[cut]), np.diff(columns[cut]))[real[cut][1:] & real[cut][:-1]]
        for cut in (np.s_[len(real) // 2], np.s_[:, real.shape[1] // 2])
    ]
    reach = sum(max(gap.max(initial=0), 1) ** 2 for gap in gaps) / 4
    for x, y, class_id in clicks:
        if 0 <= x < width and 0 <= y < height:
            near = np.flatnonzero(real & (np.abs(rows - y) <= reach**0.5))
            distances = (rows.flat[near] - y) ** 2 + (columns.flat[near] - x) ** 2
            if len(near) and distances.min() <= reach:
                nearest = near[distances == distances.min()]
                labels.flat[nearest[len(nearest) // 2]] = class_id
    return labels
