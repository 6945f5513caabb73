"""Losses of the feature generators that ZS3 and CaGNet train."""

from collections.abc import Sequence

import torch
from torch import Tensor

BANDWIDTHS = (2, 5, 10, 20, 40, 80)


def maximum_mean_discrepancy(
    first: Tensor, second: Tensor, bandwidths: Sequence[float] = BANDWIDTHS
) -> Tensor:
    """Return the mean MMD of ``G`` pairs of ``(G, N, D)`` samples, or zero for no pair.

    The kernel is the sum of ``exp(-distance ** 2 / (2 s))`` over the ``bandwidths``.
    """
    points = torch.cat([first, second], 1)
    squares = points.square().sum(2, keepdim=True)
    distances = (squares + squares.mT - 2 * points @ points.mT).clamp_min(0)
    kernel = torch.stack([(distances / (-2 * s)).exp() for s in bandwidths]).sum(0)
    signs = points.new_full((2, first.shape[1]), 1 / first.shape[1])
    signs[1].neg_()
    squared = signs.flatten() @ kernel @ signs.flatten()
    return squared.clamp_min(1e-12).sqrt().sum() / max(len(points), 1)


def gaussian_divergence(mean: Tensor, log_variance: Tensor, counted: Tensor) -> Tensor:
    """Return the Kullback-Leibler divergence from the unit Gaussian, per element.

    The maps are ``(B, D, h, w)``, and only the ``(B, h, w)`` pixels that are ``counted`` enter.
    """
    pixels = (mean.square() + log_variance.exp() - 1 - log_variance).mean(1) / 2
    return (pixels * counted).sum() / counted.sum().clamp_min(1)


def absolute_error(scores: Tensor, target: float) -> Tensor:
    """Return the mean distance of a discriminator's scores from a target, or zero for none."""
    return (scores - target).abs().sum() / max(scores.numel(), 1)


def sample_pixels(labels: Tensor, classes: int, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Draw ``count`` pixels, with replacement, of each class below ``classes`` in each image.

    Returns:
        For the ``G`` pairs of image and class: ``(G, 1)`` images, ``(G, count)`` positions in
        the flattened ``(B, h, w)`` labels, and ``(G,)`` classes.
    """
    masks = labels.flatten(1)[:, None] == torch.arange(classes, device=labels.device)[:, None]
    images, found = masks.any(2).nonzero(as_tuple=True)
    chances = masks[images, found].float()
    positions = chances.multinomial(count, True) if len(found) else found.new_zeros(0, count)
    return images[:, None], positions, found
