"""A linear classifier whose scores follow the image's edges."""

from collections.abc import Sequence
from typing import Any

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor

from mmcil.engine import full_precision
from mmcil.functional import sharpened


@MODELS.register_module()
class RidgeHead(BaseDecodeHead):
    """``(B, D, h, w)`` features and their images to ``(B, C, zoom h, zoom w)`` scores.

    Args:
        channels: ``D``.
        zoom: How much finer than the features' grid the scores are.
        iterations: Rounds of edge-aware smoothing.
        spread: Its scale of colour differences, in normalised units.
        **kwargs: Arguments of ``BaseDecodeHead``.
    """

    def __init__(
        self, channels: int, zoom: int = 3, iterations: int = 3, spread: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(channels, channels, dropout_ratio=0, **kwargs)
        self.zoom, self.iterations, self.spread = zoom, iterations, spread

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        features, images = inputs
        scores = self.cls_seg(features)
        with full_precision(scores):
            return sharpened(scores, images, self.zoom, self.iterations, self.spread)
