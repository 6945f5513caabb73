"""Reads a mask, however it was saved, as one byte per pixel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from mmcil.errors import InputError

JPEG_BLUR, MOST_BLURRED = 48, 0.01
"""JPEG may shift a pixel by this many grey levels, and this share of pixels by more."""


def mask_values(image: Image.Image, path: str | Path) -> np.ndarray:
    """Return the ``(H, W)`` class ids of a palette, grey, 1-bit, 16-bit or grey-as-RGB mask."""
    values = np.asarray(image)
    if values.ndim == 3:
        colour = values[..., :3] if values.shape[2] >= 3 else values[..., :1]
        values = values[..., 0]
        if (colour != values[..., None]).any():
            raise InputError(
                f"{path} is a colour mask. Save it as a palette or grey PNG of class ids."
            )
    if values.dtype == np.bool_:
        return values.view(np.uint8).clip(0, 1)
    if values.dtype.kind == "f" and (values != values.round()).any():
        raise InputError(
            f"{path} holds floats that are not whole numbers. Save a class id for each pixel."
        )
    if values.dtype != np.uint8 and not 0 <= values.min() <= values.max() <= 255:
        raise InputError(f"{path} holds the value {values.max()}. Class ids must be 0 to 255.")
    return values.astype(np.uint8, copy=False)


def read_mask(path: str | Path, file: BinaryIO | None = None) -> np.ndarray:
    """Read a mask's class ids from ``path``, or from ``file`` if that is already open."""
    with Image.open(file or path) as image:
        return mask_values(image, path)


def is_two_toned(histogram: Sequence[int]) -> bool:
    """Return whether a grey image is black and white, but for the blur that JPEG adds."""
    return sum(histogram[JPEG_BLUR:-JPEG_BLUR]) <= MOST_BLURRED * sum(histogram)


def packed_colour(colour: Sequence[int]) -> int:
    """Return R, G and B as one number."""
    return colour[0] << 16 | colour[1] << 8 | colour[2]


def read_colours(path: str | Path) -> np.ndarray:
    """Read a colour mask as an ``(H, W)`` map of :func:`packed_colour`."""
    with Image.open(path) as image:
        channels: Any = [np.asarray(band, np.int32) for band in image.convert("RGB").split()]
    return np.asarray(packed_colour(channels))
