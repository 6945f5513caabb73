"""Works on COCO's run-length masks without making an image of each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle

Encoded = dict[str, Any]
"""COCO RLE, with ``size`` and ``counts``. Runs go down the columns and start with background."""


def run_lengths(counts: str | bytes | Sequence[int]) -> np.ndarray:
    """Return the runs of a list, or of COCO's compressed text.

    In the text each character holds five bits of a signed number, and a sixth that says whether
    more follow. From the fourth on, a number is the difference to the run before last.
    """
    if not isinstance(counts, (str, bytes)):
        return np.array(counts)
    text = counts.encode() if isinstance(counts, str) else counts
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its counts are not COCO's run lengths")
    ends = np.flatnonzero(codes < 32)
    starts = np.concatenate([[0], ends[:-1] + 1])
    codes[ends] -= (codes[ends] & 16) << 1
    codes[codes >= 32] -= 32
    places = np.arange(len(codes)) - np.repeat(starts, ends - starts + 1)
    runs = np.add.reduceat(codes << 5 * places, starts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def check_runs(mask: Mapping[str, Any]) -> None:
    """Check that the runs fill the mask, or pycocotools would overrun its memory."""
    runs, (height, width) = run_lengths(mask["counts"]), mask["size"]
    whole = runs.ndim == 1 and len(runs) and not (runs % 1).any()
    if not whole or not 0 <= runs.min() <= runs.max() <= height * width == runs.sum():
        raise ValueError(f"its run-length counts do not add up to its {width}x{height} pixels")


def encoded_mask(mask: Any, height: int, width: int) -> Encoded:
    """Convert polygons, or compressed or uncompressed RLE, to compressed RLE."""
    if isinstance(mask, list):
        return rle.merge(rle.frPyObjects(mask, height, width))
    return rle.frPyObjects(mask, height, width) if isinstance(mask["counts"], list) else mask


def as_text(encoded: Encoded) -> Encoded:
    """Return a compressed encoding that JSON can hold."""
    counts = encoded["counts"]
    text = counts.decode() if isinstance(counts, bytes) else counts
    return {"size": list(encoded["size"]), "counts": text}


def encode(pixels: np.ndarray) -> Encoded:
    """Encode an ``(H, W)`` mask."""
    return as_text(rle.encode(np.asfortranarray(pixels, np.uint8)))


def encode_patch(patch: np.ndarray, left: int, top: int, height: int, width: int) -> Encoded:
    """Encode a mask that is given only within its box, which may stick out of the image."""
    patch = patch[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    columns, rows = np.nonzero(np.diff(patch.T.astype(bool), prepend=False, append=False))
    offsets = (columns + max(left, 0)) * height + rows + max(top, 0)
    edges, repeats = np.unique(offsets, return_counts=True)
    # A run that ends at the foot of one column may go on at the head of the next.
    edges = edges[(repeats == 1) & (edges < height * width)]
    runs = np.diff(edges, prepend=0, append=height * width).tolist()
    return as_text(encoded_mask(dict(size=[height, width], counts=runs), height, width))


def without(encoded: Encoded, hole: Encoded) -> Encoded:
    """Subtract ``hole`` from ``encoded``. Both are compressed RLE."""
    runs = run_lengths(hole["counts"]).tolist()
    outside = dict(hole, counts=[0, *runs] if runs[0] else runs[1:])
    return rle.merge([encoded, encoded_mask(outside, *hole["size"])], intersect=True)


def span(encoded: Encoded) -> tuple[slice, np.ndarray]:
    """Return the slice of the column-major image that a mask spans, and its pixels there."""
    runs = run_lengths(encoded["counts"])
    inner = runs[1 : len(runs) - len(runs) % 2]
    pixels = np.repeat(np.arange(len(inner)) % 2 == 0, inner)
    return slice(runs[0], runs[0] + len(pixels)), pixels


def patch_of(encoded: Encoded) -> tuple[np.ndarray, tuple[int, int]]:
    """Return a mask within its box, and the box's left and top."""
    left, top, width, height = map(int, rle.toBbox(encoded))
    (where, pixels), rows = span(encoded), encoded["size"][0]
    columns = np.zeros(width * rows, bool)
    columns[where.start - left * rows :][: len(pixels)] = pixels
    return np.ascontiguousarray(columns.reshape(width, rows).T[top : top + height]), (left, top)


def paint(labels: np.ndarray, shapes: Iterable[tuple[Encoded, int]]) -> np.ndarray:
    """Return a copy of ``(H, W)`` labels with each shape painted over those before it."""
    columns = labels.T.copy()
    flat = columns.reshape(-1)
    for encoded, value in shapes:
        where, pixels = span(encoded)
        np.copyto(flat[where], value, where=pixels)
    return np.ascontiguousarray(columns.T)
