"""Makes coarse class scores follow an image's edges."""

from collections.abc import Iterator
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcil.functional.pixels.upsampling import resized

DILATIONS = (1, 2, 4)


def _neighbours(maps: Tensor) -> Iterator[Tensor]:
    """Yield the maps shifted to each of a pixel's neighbours, and last as they are."""
    height, width = maps.shape[2:]
    for reach in DILATIONS:
        padded = F.pad(maps, (reach,) * 4, mode="replicate")
        for top, left in product((0, reach, 2 * reach), repeat=2):
            if (top, left) != (reach, reach):
                yield padded[..., top : top + height, left : left + width]
    yield maps


def edge_aware(scores: Tensor, guide: Tensor, iterations: int, spread: float) -> Tensor:
    """Average ``(B, C, h, w)`` scores over the neighbours that look alike in a guide of that size.

    A neighbour's weight is the softmax of minus its mean colour difference over ``spread``.
    """
    gaps = [(guide - shifted).abs().mean(1, keepdim=True) for shifted in _neighbours(guide)]
    weights = (torch.cat(gaps, 1) / -spread).softmax(1).split(1, 1)
    for _ in range(iterations):
        total = torch.zeros_like(scores)
        for shifted, weight in zip(_neighbours(scores), weights, strict=True):
            total.addcmul_(shifted, weight)
        scores = total
    return scores


def sharpened(
    scores: Tensor, images: Tensor, zoom: int = 3, iterations: int = 3, spread: float = 0.1
) -> Tensor:
    """Enlarge ``(B, C, h, w)`` scores ``zoom`` times, and smooth them along normalised images."""
    size = [zoom * side for side in scores.shape[2:]]
    guide = F.avg_pool2d(resized(images, [4 * side for side in size]), 4).contiguous()
    fine = resized(scores.contiguous(), size)
    return edge_aware(fine, guide.to(fine.dtype), iterations, spread)
