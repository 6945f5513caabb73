"""WideResNet-38 at output stride 8, under the parameter names of its published weights."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.seg.networks.inplace_abn import SLOPE, as_batch_norm

# Per stage: widths, the first block's stride, dilation and dropout.
STAGES = (
    ((128, 128), 1, 1, 0.0),
    ((256, 256), 1, 1, 0.0),
    ((512, 512), 2, 1, 0.0),
    ((512, 1024), 1, 2, 0.0),
    ((512, 1024, 2048), 1, 4, 0.3),
    ((1024, 2048, 4096), 1, 4, 0.5),
)


class _Block(nn.Module):
    """A pre-activation block: two 3x3 convolutions, or 1x1, 3x3 and 1x1."""

    def __init__(
        self, inputs: int, widths: Sequence[int], stride: int, dilation: int, dropout: float
    ) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        kernels, layers = (3, 3) if len(widths) == 2 else (1, 3, 1), OrderedDict[str, nn.Module]()
        shapes = zip((inputs, *widths), widths, kernels, strict=False)
        for n, (source, width, side) in enumerate(shapes, 1):
            if n > 1:
                layers[f"bn{n}"] = nn.BatchNorm2d(source)
                layers[f"act{n}"] = nn.LeakyReLU(SLOPE, True)
            if n == len(widths) and dropout:
                layers["dropout"] = nn.Dropout2d(dropout)
            step, padding = stride if n == 1 else 1, dilation * (side // 2)
            layers[f"conv{n}"] = nn.Conv2d(
                source, width, side, step, padding, max(padding, 1), bias=False
            )
        self.convs = nn.Sequential(layers)
        projects = stride > 1 or inputs != widths[-1]
        self.proj_conv = nn.Conv2d(inputs, widths[-1], 1, stride, bias=False) if projects else None

    def forward(self, maps: Tensor) -> Tensor:
        active = F.leaky_relu_(self.bn1(maps), SLOPE)
        return self.convs(active) + (maps if self.proj_conv is None else self.proj_conv(active))


@MODELS.register_module()
class WideResNet38(BaseModule):
    """Maps ``(B, 3, H, W)`` to three levels at stride 8, of 512, 1,024 and 4,096 channels.

    Args:
        blocks: The number of blocks in each stage.
        init_cfg: ``Pretrained``, with Mapillary's InPlace-ABN ImageNet weights.
    """

    def __init__(self, blocks: Sequence[int] = (3, 3, 6, 3, 1, 1), init_cfg: Any = None) -> None:
        super().__init__(init_cfg)
        inputs = 64
        self.mod1 = nn.Sequential(OrderedDict(conv1=nn.Conv2d(3, inputs, 3, padding=1, bias=False)))
        for number, (count, spec) in enumerate(zip(blocks, STAGES, strict=True), 2):
            widths, stride, dilation, dropout = spec
            stage = nn.Sequential()
            for n in range(1, count + 1):
                block = _Block(inputs, widths, stride if n == 1 else 1, dilation, dropout)
                stage.add_module(f"block{n}", block)
                inputs = widths[-1]
            self.add_module(f"mod{number}", stage)
        self.bn_out = nn.BatchNorm2d(inputs)

    def init_weights(self) -> None:
        """Load InPlace-ABN's weights."""
        if self.init_cfg:
            saved = CheckpointLoader.load_checkpoint(self.init_cfg["checkpoint"], "cpu")
            self.load_state_dict(as_batch_norm(saved.get("state_dict", saved)), strict=False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.mod1(images)
        for stage in (self.mod2, self.mod3):
            maps = stage(F.max_pool2d(maps, 3, 2, 1))
        first = self.mod4(maps)
        second = self.mod5(first)
        return first, second, F.leaky_relu_(self.bn_out(self.mod7(self.mod6(second))), SLOPE)
