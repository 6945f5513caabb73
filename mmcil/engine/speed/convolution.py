"""Gives a network's wide convolutions the cheapest form for float32 on a CPU."""

import torch
from torch import Tensor, nn

from mmcil.compat import private
from mmcil.compat.old_torch import autocasts_on_cpu
from mmcil.functional.convolution import TILE, tapwise_conv2d, tile_count, winograd_conv2d

# With fewer channels or tiles, moving the data costs more than the arithmetic that is saved.
FEWEST_CHANNELS = 128
FEWEST_TILES = 36
MOST_TILE_WASTE = 1.5


class CpuConv2d(nn.Conv2d):
    """``Conv2d`` with the same parameters and result. On a GPU or under autocast it is stock."""

    def forward(self, maps: Tensor) -> Tensor:
        if not maps.is_cpu or maps.dtype != torch.float32 or autocasts_on_cpu():
            return super().forward(maps)
        (height, width), dilation = maps.shape[2:], self.dilation[0]
        tiles = tile_count(height, dilation) * tile_count(width, dilation)
        fits_tiles = FEWEST_TILES <= tiles <= MOST_TILE_WASTE * height * width / TILE**2
        if self.kernel_size[0] == 3 and fits_tiles:
            output = winograd_conv2d(maps, self.weight, dilation)
        elif self.weight.requires_grad and torch.is_grad_enabled():
            output = tapwise_conv2d(maps, self.weight, dilation)
        else:
            return super().forward(maps)
        return output if self.bias is None else output + self.bias.view(-1, 1, 1)


def _qualifies(conv: nn.Conv2d) -> bool:
    dilation = conv.dilation[0]
    padding = dilation * (conv.kernel_size[0] // 2)
    return (
        conv.kernel_size in ((1, 1), (3, 3))
        and (conv.stride, conv.groups, conv.padding_mode) == ((1, 1), 1, "zeros")
        and (conv.dilation, conv.padding) == ((dilation, dilation), (padding, padding))
        and min(conv.in_channels, conv.out_channels) >= FEWEST_CHANNELS
    )


def use_cpu_convolutions(network: nn.Module) -> None:
    """Switch every convolution that can gain, unless the network will run on a GPU."""
    for module in () if torch.cuda.is_available() else network.modules():
        if type(module) is nn.Conv2d and _qualifies(module):
            private.change_class(module, CpuConv2d)
