"""The arithmetic of EWC, PI and RW, on lists with one tensor per parameter.

The formulas are those of the MiB authors' code; the thesis gives none.
Functions that end in ``_`` change their first argument.
"""

import torch
from torch import Tensor

Tensors = list[Tensor]


def unit_range(values: Tensor) -> Tensor:
    """Scale one parameter's importances to ``[0, 1]``."""
    lowest = values.min()
    return (values - lowest) / (values.max() - lowest + 1e-8)


def update_fisher_(fisher: Tensors, gradients: Tensors, alpha: float) -> None:
    """EWC and RW: ``F <- alpha g^2 + (1 - alpha) F``."""
    torch._foreach_mul_(fisher, 1 - alpha)
    torch._foreach_addcmul_(fisher, gradients, gradients, value=alpha)


def update_path_(path: Tensors, gradients: Tensors, before: Tensors, now: Tensors) -> None:
    """PI: ``w <- w + g (before - now)``, the drop in loss owed to each parameter."""
    torch._foreach_addcmul_(path, gradients, torch._foreach_sub(before, now))


def path_score(path: Tensor, start: Tensor, end: Tensor, damping: float) -> Tensor:
    """PI: ``max(0, w / ((end - start)^2 + damping))``."""
    return (path / ((end - start).square() + damping)).clamp_min(0)


def update_walk_(
    walk: Tensors, gradients: Tensors, fisher: Tensors, before: Tensors, now: Tensors
) -> None:
    """RW: ``s <- s - g d / (F d^2 / 2 + 1e-8)``, with ``d = now - before``."""
    for score, gradient, curvature, old, new in zip(
        walk, gradients, fisher, before, now, strict=True
    ):
        change = new - old
        score.addcdiv_(gradient * change, 0.5 * curvature * change.square() + 1e-8, value=-1)


def add_penalty_(
    gradients: Tensors, now: Tensors, anchors: Tensors, root_importance: Tensors, weight: float
) -> Tensor:
    """Add the gradient of ``weight * sum(importance * (now - anchor)^2)``, and return its value."""
    scaled = torch._foreach_sub(now, anchors)
    torch._foreach_mul_(scaled, root_importance)
    torch._foreach_addcmul_(gradients, scaled, root_importance, value=2 * weight)
    return weight * torch.stack(torch._foreach_norm(scaled)).square().sum()
