"""Masked pooling of bilinearly upsampled features, exactly, without upsampling them."""

import torch
from torch import Tensor

from mmcil.functional.pixels.upsampling import interpolation_weights


def _upsampled_norms(features: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return each upsampled feature's norm, from the ten dot products of its four source pixels."""

    def products(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(0)

    above, below = features[:, :-1], features[:, 1:]
    falling = products(above[..., :-1], below[..., 1:])
    diagonals = falling + products(above[..., 1:], below[..., :-1])
    beside = products(features[..., :-1], features[..., 1:])
    row_pairs, column_pairs = (2 * w[:, :-1] * w[:, 1:] for w in (rows, columns))
    same_column = rows.square() @ products(features, features) + row_pairs @ products(above, below)
    next_column = rows.square() @ beside + row_pairs @ diagonals / 2
    column_weights = torch.cat([columns.square(), column_pairs], 1)
    squares = torch.cat([same_column, next_column], 1) @ column_weights.T
    return squares.clamp_min(1e-12).sqrt()


def masked_means(
    features: Tensor, masks: Tensor, unit: bool, align_corners: bool = False
) -> Tensor:
    """Eq. 4.3's inner mean: ``(K, D)`` means of ``(D, h, w)`` features under ``(K, H, W)`` masks.

    With ``unit``, each upsampled feature is scaled to length one first. An empty mask gives zero.
    """
    rows, columns = (
        interpolation_weights(source, size, align_corners).to(features).T
        for source, size in zip(features.shape[1:], masks.shape[1:], strict=True)
    )
    weights = masks.to(features.dtype)
    counts = weights.sum((1, 2)).clamp_min(1)
    if unit:
        weights = weights / _upsampled_norms(features, rows, columns)
    projected = rows.T @ weights @ columns
    return projected.flatten(1) @ features.flatten(1).T / counts[:, None]
