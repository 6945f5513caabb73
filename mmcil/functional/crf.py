"""The fully connected CRF of Krähenbühl and Koltun, by mean-field steps on a sparse grid."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

# Splatting to the nearest cell, the kernel [1, 2, 1] / 4 and reading back have this variance.
VARIANCE_IN_CELLS = 1 / 12 + 1 / 2 + 1 / 12


class CrfSettings(NamedTuple):
    """Potts weights, and Gaussian widths in pixels and colour values. Defaults are DeepLab's."""

    iterations: int = 10
    smoothness_weight: float = 3.0
    smoothness_pixels: float = 1.0
    appearance_weight: float = 4.0
    appearance_pixels: float = 67.0
    appearance_colours: float = 3.0


def _gaussian_filter(points: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a normalised filter of ``(N, C)`` values, of unit width among ``(N, D)`` points."""
    cells = (points * VARIANCE_IN_CELLS**0.5).round().long()
    cells -= cells.amin(0) - 1
    strides = torch.cat([cells.new_ones(1), (cells.amax(0) + 2).cumprod(0)[:-1]])
    occupied, cell_of = (cells * strides).sum(1).unique(return_inverse=True)

    def neighbours(offset: Tensor) -> Tensor:
        found = torch.searchsorted(occupied, occupied + offset).clamp_max(len(occupied) - 1)
        return found.where(occupied[found] == occupied + offset, len(occupied))

    sides = [(neighbours(-stride), neighbours(stride)) for stride in strides]

    def blur(values: Tensor) -> Tensor:
        # The extra row stays zero, and stands for every empty cell.
        grid = values.new_zeros(len(occupied) + 1, values.shape[1]).index_add_(0, cell_of, values)
        for before, after in sides:
            grid[:-1] += (grid[before] + grid[after]) / 2
        return grid[cell_of]

    scale = blur(torch.ones_like(points[:, :1])).rsqrt()
    return lambda values: blur(values * scale) * scale


def dense_crf(logits: Tensor, colours: Tensor, settings: CrfSettings) -> Tensor:
    """Return ``(C, H, W)`` marginals, from logits of that shape and a ``(3, H, W)`` 0-255 image."""
    rows, columns = (torch.arange(side).to(logits) for side in logits.shape[1:])
    places = torch.cartesian_prod(rows, columns)
    looks = colours.flatten(1).T.to(logits) / settings.appearance_colours
    smoothness = _gaussian_filter(places / settings.smoothness_pixels)
    appearance = _gaussian_filter(torch.cat([places / settings.appearance_pixels, looks], 1))
    unary = logits.flatten(1).T.contiguous()
    marginals = unary.softmax(1)
    for _ in range(settings.iterations):
        support = settings.smoothness_weight * smoothness(marginals)
        support += settings.appearance_weight * appearance(marginals)
        marginals = (unary + support).softmax(1)
    return marginals.T.reshape(logits.shape)
