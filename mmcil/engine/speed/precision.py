"""Output layers that stay in float32 under autocast: 16-bit logits would blur the losses."""

import torch
from mmcv.cnn import Conv2d
from torch import Tensor, nn

from mmcil.compat import private


def full_precision(like: Tensor) -> torch.autocast:
    """Return a context without autocast on a tensor's kind of device."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


class Float32Layer(nn.Module):
    """Mixin that runs a layer without autocast. List it before the layer among the bases."""

    weight: Tensor

    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features):
            return super().forward(features.to(self.weight.dtype))


class Float32Conv2d(Float32Layer, nn.Conv2d):
    """``Conv2d`` in float32."""


class Float32Linear(Float32Layer, nn.Linear):
    """``Linear`` in float32."""


def keep_float32(layer: nn.Module) -> None:
    """Exempt a plain convolution or linear layer from autocast."""
    exempt = {nn.Conv2d: Float32Conv2d, Conv2d: Float32Conv2d, nn.Linear: Float32Linear}
    private.change_class(layer, exempt.get(type(layer), type(layer)))
