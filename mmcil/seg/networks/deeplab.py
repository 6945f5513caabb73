"""The heads of the thesis's chapters 4 and 5, where they differ from stock ones."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.models import ASPPHead
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.seg.families.dense.classifiers import DilatedSum


@MODELS.register_module()
class DeepLabV3Head(ASPPHead):
    """``ASPPHead`` whose image pooling covers, at test time, only the size of a training crop.

    It maps ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits.

    Args:
        pooling_window: The side of the pooling window on the feature map.
        signed: Fuse the branches by a bare 1x1 convolution, so that features may be negative.
        pointwise: Fuse the branches by a 1x1 ``ConvModule``, and initialise as MiB's code does.
        **kwargs: Arguments of ``ASPPHead``.
    """

    def __init__(
        self, pooling_window: int = 32, signed: bool = False, pointwise: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.pooling_window, self.pointwise = pooling_window, pointwise
        self.bottleneck: Any
        sizes = self.bottleneck.in_channels, self.channels, 1
        if signed:
            self.bottleneck = nn.Conv2d(*sizes, bias=False)
        elif pointwise:
            self.bottleneck = ConvModule(*sizes, norm_cfg=self.norm_cfg, act_cfg=self.act_cfg)

    def init_weights(self) -> None:
        super().init_weights()
        if self.pointwise:
            fusion = getattr(self.bottleneck, "conv", self.bottleneck).weight
            weights = [own.conv.weight for own in (self.image_pool[1], *self.aspp_modules)]
            for weight in (*weights, fusion[:, : self.channels], fusion[:, self.channels :]):
                nn.init.xavier_normal_(weight, nn.init.calculate_gain("leaky_relu"))
            if isinstance(self.conv_seg, nn.Conv2d):
                self.conv_seg.reset_parameters()

    def _forward_feature(self, inputs: Sequence[Tensor]) -> Tensor:
        maps = self._transform_inputs(inputs)
        if self.training or max(maps.shape[2:]) <= self.pooling_window:
            return super()._forward_feature(inputs)
        height, width = (min(side, self.pooling_window) for side in maps.shape[2:])
        pooled = F.avg_pool2d(F.avg_pool2d(maps, (height, 1), 1), (1, width), 1)
        margins = (width - 1) // 2, width // 2, (height - 1) // 2, height // 2
        context = F.pad(self.image_pool[1](pooled), margins, mode="replicate")
        return self.bottleneck(torch.cat([context, *self.aspp_modules(maps)], 1))


@MODELS.register_module()
class DeepLabV2Head(BaseDecodeHead):
    """The sum of four dilated 3x3 convolutions.

    It maps ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits.

    Args:
        in_channels: The encoder's channels.
        channels: If set, the convolutions give this many features, and a 1x1 classifier follows.
            By default they output the logits themselves.
        dilations: The dilation of each convolution.
        **kwargs: Arguments of ``BaseDecodeHead``.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int | None = None,
        dilations: Sequence[int] = (6, 12, 18, 24),
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, channels or in_channels, **{"dropout_ratio": 0, **kwargs})
        rates = dilations if channels else ()
        self.branches: Any = nn.ModuleList(
            nn.Conv2d(in_channels, self.channels, 3, padding=rate, dilation=rate) for rate in rates
        )
        if not channels:
            self.conv_seg = DilatedSum(in_channels, self.out_channels, dilations)

    def init_weights(self) -> None:
        """Initialise the branches in the same way as the classifier."""
        super().init_weights()
        for branch in self.branches:
            nn.init.normal_(branch.weight, std=0.01)
            nn.init.zeros_(branch.bias)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        maps = self._transform_inputs(inputs)
        features = sum(branch(maps) for branch in self.branches) if self.branches else maps
        return self.cls_seg(features)
