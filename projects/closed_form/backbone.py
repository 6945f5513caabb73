"""The backbone of the closed-form head: frozen features, and random units on them."""

import hashlib
from typing import Any, ClassVar

import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.engine import TimmFeatures, memory_per_process, unwrapped
from mmcil.errors import InputError

CACHE_SHARE = 0.25
"""Of the memory that the process may use."""


@MODELS.register_module()
class FrozenFeatures(TimmFeatures):
    """``(B, 3, H, W)`` images to ``(B, channels, h, w)`` features, and the images as a guide.

    The features are the last layers' outputs, each normalised, then fixed random ReLU units on
    the very last until there are ``channels``.

    Args:
        name: ``hf://timm/NAME``. Its last part is the architecture.
        channels: How many features there are.
        layers: How many of the last blocks or stages to read.
        mirror: Average with the features of the mirrored image.
        pretrained: Whether to load its weights from the Hub.
    """

    cache: ClassVar[dict[bytes, Tensor]] = {}
    cache_prefix: bytes | None = None

    def __init__(
        self,
        name: str,
        channels: int = 4096,
        layers: int = 4,
        mirror: bool = True,
        pretrained: bool | None = True,
    ) -> None:
        super().__init__(name, layers, mirror, pretrained)
        width = sum(self.widths)
        if width >= channels:
            raise InputError(
                f"{name} gives {width} features. Raise model.backbone.channels and "
                "model.decode_head.channels above that, or lower model.backbone.layers."
            )
        self.expansion = torch.nn.Conv2d(self.widths[-1], channels - width, 1, bias=False)
        self.requires_grad_(False)
        self._most_cached = CACHE_SHARE * memory_per_process()

    def init_weights(self) -> None:
        generator = torch.Generator().manual_seed(0)
        weight = self.expansion.weight
        weight.copy_(torch.randn(weight.shape, generator=generator) / weight.shape[1] ** 0.5)
        super().init_weights()

    def _remembered(self, image: Tensor, prefix: bytes) -> Tensor:
        pixels = image.float().contiguous().cpu().numpy()
        key = prefix + repr(pixels.shape).encode() + hashlib.sha1(pixels.data).digest()
        if key in self.cache:
            return self.cache[key].to(image)
        features = self.read(image).half()  # Finer than the features' own noise.
        if sum(kept.nbytes for kept in self.cache.values()) < self._most_cached:
            self.cache[key] = features.cpu()
        return features.to(image)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if (prefix := self.cache_prefix) is None:
            features = self.read(images)
        else:
            features = torch.cat([self._remembered(image[None], prefix) for image in images])
        last = features[:, -self.expansion.in_channels :]
        units = self.expansion(last.to(self.expansion.weight.dtype)).relu()
        return torch.cat([features.to(units.dtype), units], 1), images


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Keeps the backbone's outputs in memory, so that later steps need not compute them again."""

    priority = "LOW"

    def before_test(self, runner: Any) -> None:
        model = unwrapped(runner.model)
        backbone, described = model.backbone, hashlib.sha1()
        for tensor in backbone.network.state_dict().values():
            described.update(tensor.contiguous().cpu().numpy().data)
        described.update(repr((backbone.layers, backbone.mirror, model.speed.precision)).encode())
        backbone.cache_prefix = prefix = described.digest()
        for key in [key for key in backbone.cache if not key.startswith(prefix)]:
            del backbone.cache[key]
