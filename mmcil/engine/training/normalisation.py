"""Ways for batch normalisation to train on a few images that are not like the old ones."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import all_reduce, get_world_size
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmcil.compat import private

NORMALISATIONS = ("batch", "renorm", "frozen", "fixed", "unrecorded")


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _SumOverProcesses.forward(ctx, gradient)


@MODELS.register_module()
class BatchRenorm2d(nn.BatchNorm2d):
    """Eq. 4.9, on ``(B, C, H, W)``: outputs use running statistics, gradients the batch's.

    The running statistics never change. The state dict and the evaluation mode are those of
    ``BatchNorm2d``. Batch statistics are taken over all processes.
    """

    def forward(self, maps: Tensor) -> Tensor:
        mean: Any = self.running_mean
        variance: Any = self.running_var
        if self.training and get_world_size() > 1:
            return self._across_processes(maps, mean, variance)
        if not self.training or maps[:, 0].numel() == 1:
            return F.batch_norm(maps, mean, variance, self.weight, self.bias, eps=self.eps)
        with torch.no_grad():
            batch_mean, batch_variance = torch.batch_norm_update_stats(maps, None, None, 0)
            deviation = (variance + self.eps).sqrt()
            r = (batch_variance + self.eps).sqrt() / deviation
            d = (batch_mean - mean) / deviation
        if self.affine:
            r, d = self.weight * r, self.weight * d + self.bias
        return F.batch_norm(maps, None, None, r, d, training=True, eps=self.eps)

    def _across_processes(self, maps: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        # Moments about the running mean lose less to rounding.
        centred = maps.to(mean.dtype) - mean[:, None, None]
        moments = [centred.sum((0, 2, 3)), centred.square().sum((0, 2, 3))]
        own = torch.stack([*moments, torch.full_like(mean, maps[:, 0].numel())])
        total, squares, count = _SumOverProcesses.apply(own)
        offset = total / count
        spread = ((squares / count - offset.square()).clamp_min(0) + self.eps).sqrt()
        deviation = (variance + self.eps).sqrt()
        scale = spread.detach() / (spread * deviation)
        shift = offset.detach() / deviation - offset * scale
        if self.affine:
            scale, shift = self.weight * scale, self.weight * shift + self.bias
        return torch.addcmul(shift[:, None, None], centred, scale[:, None, None]).to(maps.dtype)


def fix_scales(network: nn.Module) -> None:
    """Keep batch normalisation's weights from training. Do so before building the optimiser."""
    for layer in network.modules():
        if isinstance(layer, _BatchNorm):
            layer.requires_grad_(False)


def set_normalisation(network: nn.Module, kind: str) -> None:
    """Apply one of ``NORMALISATIONS`` to the layers that are in training mode.

    ``batch`` is Eq. 4.7 and ``frozen`` Eq. 4.8. ``fixed`` also keeps the scales and shifts.
    ``unrecorded`` normalises by the batch, as ``batch`` does, but leaves the statistics alone.
    """
    for layer in network.modules():
        if isinstance(layer, _BatchNorm) and layer.training and layer.track_running_stats:
            if kind == "renorm":
                private.change_class(layer, BatchRenorm2d)
            elif kind in ("frozen", "fixed"):
                layer.eval()
            elif kind == "unrecorded":
                layer.momentum = 0.0
