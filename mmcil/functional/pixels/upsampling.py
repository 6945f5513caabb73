"""Bilinear upsampling one strip at a time, so that full-size logits never exist.

Upsampling is separable: a strip is two small matrix products, and so is its gradient.
Tensors here are laid out as ``(row, image, channel, column)``.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcil.functional.pixels.scratch import Scratch

# On a CPU a strip must stay in cache; on a GPU it must be large enough to hide kernel launches.
CPU_STRIP_VALUES = 1 << 20
GPU_STRIP_VALUES = 1 << 26
# The products are dense, so their cost per pixel grows with a strip's height and width.
CPU_STRIP_ROWS = 48
CPU_STRIP_SOURCES = 64
MAX_STRIP_SIDE = 512


class Resize(NamedTuple):
    """Along one axis: resize to ``size``, keep ``[start:stop]``, resize that to ``final``."""

    size: int
    start: int = 0
    stop: int | None = None
    final: int | None = None

    @property
    def length(self) -> int:
        """Length of the result."""
        return self.final or len(range(self.size)[self.start : self.stop])


class Span(NamedTuple):
    """Output positions, the source positions that they read, and the weights between them."""

    output: slice
    source: slice
    weights: Tensor


class Tile(NamedTuple):
    """Where one strip lies."""

    images: slice
    rows: Span
    columns: Span

    def source(self, maps: Tensor) -> Tensor:
        """View the part of head-resolution ``(h, B, C, w)`` maps that this strip reads."""
        return maps[self.rows.source, self.images, :, self.columns.source]

    def output(self, maps: Tensor) -> Tensor:
        """View this strip of full-size ``(B, H, W)`` maps as ``(row, image, column)``."""
        return maps[self.images, self.rows.output, self.columns.output].transpose(0, 1)


def resized(maps: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Resize ``(B, C, h, w)`` maps bilinearly, unless they have that size already."""
    if tuple(size) == maps.shape[2:]:
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=align_corners)


def resized_labels(labels: Tensor, size: Sequence[int]) -> Tensor:
    """Resize ``(B, H, W)`` labels to the nearest pixel centres."""
    shrunk = F.interpolate(labels[:, None].float(), tuple(size), mode="nearest-exact")
    return shrunk[:, 0].to(labels.dtype)


def rows_first(logits: Tensor) -> Tensor:
    """Copy ``(B, C, h, w)`` logits to ``(h, B, C, w)``, in at least float32."""
    dtype = torch.promote_types(logits.dtype, torch.float32)
    return logits.detach().permute(2, 0, 1, 3).to(dtype).contiguous()


def upsample(source: Tensor, rows: Tensor, columns: Tensor, scratch: Scratch, name: str) -> Tensor:
    """Interpolate ``(h, B, C, w)`` to ``(R * B, C, W)`` with ``(R, h)`` and ``(W, w)`` weights."""
    height, _, channels, width = source.shape
    wide = source.reshape(-1, width) @ columns.T
    wide = wide.view(height, -1)
    tall = torch.mm(rows, wide, out=scratch.buffer(name, (len(rows), wide.shape[1]), wide))
    return tall.view(-1, channels, len(columns))


def fold(gradient: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Apply the transpose of :func:`upsample` to a strip's gradient."""
    short = rows.T @ gradient.reshape(len(rows), -1)
    narrow = short.view(-1, len(columns)) @ columns
    return narrow.view(rows.shape[1], -1, gradient.shape[1], columns.shape[1])


@lru_cache(maxsize=32)
def interpolation_weights(source: int, size: int, align_corners: bool) -> Tensor:
    """Return the ``(source, size)`` matrix that resizes one axis. Do not change it."""
    # Resizing the identity yields exactly the weights that torch itself would use.
    identity = torch.eye(source, dtype=torch.float64, device="cpu")[None]
    return F.interpolate(identity, size, mode="linear", align_corners=align_corners)[0]


def _even_share(total: int, most: int) -> int:
    """Return the size of the fewest equal parts of at most ``most`` that cover ``total``."""
    return math.ceil(total / math.ceil(total / most))


@lru_cache(maxsize=256)
def _spans(
    source: int,
    resize: Resize,
    longest: int,
    align_corners: bool,
    device: torch.device,
    dtype: torch.dtype,
) -> tuple[Span, ...]:
    weights = interpolation_weights(source, resize.size, align_corners).to(dtype)
    weights = weights[None, :, resize.start : resize.stop]
    weights = F.interpolate(weights, resize.length, mode="linear", align_corners=align_corners)
    if device.type == "cpu":
        # Cuts at source pixels' centres let each span read one source pixel less.
        offset = resize.length // source // 2 % longest
        inner = range(longest - offset, resize.length, longest) if longest < resize.length else ()
    else:
        step = _even_share(resize.length, longest)
        inner = range(step, resize.length, step)
    outputs = [slice(*ends) for ends in pairwise([0, *inner, resize.length])]
    used = [weights[0, :, output].any(1).nonzero()[:, 0].tolist() for output in outputs]
    reads = [slice(own[0], own[-1] + 1) for own in used]
    if device.type != "cpu":  # Strips of one shape are compiled once.
        width = max(read.stop - read.start for read in reads)
        starts = (min(read.start, source - width) for read in reads)
        reads = [slice(start, start + width) for start in starts]
    return tuple(
        Span(output, read, weights[0, read, output].T.contiguous().to(device))
        for output, read in zip(outputs, reads, strict=True)
    )


def tiles(
    maps: Tensor, rows: Resize, columns: Resize, align_corners: bool, channels: int
) -> Iterator[Tile]:
    """Cover the upsampled ``(h, B, C, w)`` maps with strips sized for their device.

    ``channels`` counts the values per pixel that the caller will hold at once.
    """
    on_cpu = maps.device.type == "cpu"
    pixels = (CPU_STRIP_VALUES if on_cpu else GPU_STRIP_VALUES) // channels
    stride = max(columns.length // maps.shape[3], 1)
    widest = min(MAX_STRIP_SIDE, CPU_STRIP_SOURCES * stride) if on_cpu else MAX_STRIP_SIDE
    width = columns.length if columns.length <= 1.25 * widest else widest
    height = min(rows.length, CPU_STRIP_ROWS if on_cpu else MAX_STRIP_SIDE, max(pixels // width, 4))
    images = _even_share(maps.shape[1], max(pixels // (height * width), 1))
    how = (align_corners, maps.device, maps.dtype)
    for first, row_span, column_span in product(
        range(0, maps.shape[1], images),
        _spans(maps.shape[0], rows, height, *how),
        _spans(maps.shape[3], columns, width, *how),
    ):
        yield Tile(slice(first, first + images), row_span, column_span)


def upsampled_argmax(
    logits: Tensor,
    rows: Resize,
    columns: Resize,
    align_corners: bool = False,
    score: Callable[[Tensor], Tensor] = lambda strip: strip,
) -> Tensor:
    """Return the ``(B, H, W)`` arg-max of bilinearly resized ``(B, C, h, w)`` logits.

    ``score`` may first change the resized logits, which it gets as ``(N, C, W)`` strips.
    """
    maps, scratch = rows_first(logits), Scratch(enabled=logits.is_cpu)
    labels = logits.new_empty((len(logits), rows.length, columns.length), dtype=torch.long)
    with torch.autocast("cuda" if logits.is_cuda else "cpu", enabled=False):
        for tile in tiles(maps, rows, columns, align_corners, logits.shape[1]):
            source = tile.source(maps)
            strip = upsample(source, tile.rows.weights, tile.columns.weights, scratch, "logits")
            # On a CPU, max is several times faster than argmax along an outer dimension.
            tile.output(labels).copy_(score(strip).max(1).indices.view(tile.output(labels).shape))
    return labels
