"""Same-size convolutions with less arithmetic, for float32 on a CPU.

There the library's direct convolutions already run near the processor's peak, so only doing
less can be faster. Both forms take ``(B, C, H, W)`` inputs, best in channels-last layout.
"""

from functools import lru_cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

TILE, PATCH = 4, 6

# Winograd's F(4, 3) at the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016).
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def _both_axes(matrix: list[list[int]], like: Tensor) -> Tensor:
    return torch.kron(like.new_tensor(matrix), like.new_tensor(matrix))


def tile_count(length: int, dilation: int) -> int:
    """Return how many Winograd tiles cover one axis: each dilation phase has its own."""
    return -(-length // (TILE * dilation)) * dilation


@lru_cache(maxsize=16)
def _patch_pixels(batch: int, height: int, width: int, dilation: int) -> Tensor:
    """Index every tile's input patch among the flattened pixels. Padding is one past the last."""

    def along(length: int) -> Tensor:
        tiles = torch.arange(tile_count(length, dilation))
        first = tiles // dilation * TILE * dilation + tiles % dilation - dilation
        return first + dilation * torch.arange(PATCH)[:, None]

    rows, columns = along(height).view(PATCH, 1, 1, -1, 1), along(width).view(1, PATCH, 1, 1, -1)
    pixels = (torch.arange(batch).view(-1, 1, 1) * height + rows) * width + columns
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return pixels.where(inside, batch * height * width).flatten()


def winograd_conv2d(maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Convolve with a 3x3 kernel in 36 products per 4x4 outputs, in place of 144."""
    batch, channels, height, width = maps.shape
    pixels = F.pad(maps.permute(0, 2, 3, 1).reshape(-1, channels), (0, 0, 0, 1))
    patches = pixels.index_select(0, _patch_pixels(batch, height, width, dilation))
    patches = _both_axes(_INPUT, maps) @ patches.view(PATCH**2, -1)
    taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
    kernels = (_both_axes(_KERNEL_TIMES_24, maps) / 24**2) @ taps
    products = patches.view(PATCH**2, -1, channels) @ kernels.view(PATCH**2, -1, channels).mT
    tiles = _both_axes(_OUTPUT, maps) @ products.view(PATCH**2, -1)
    rows, columns = tile_count(height, dilation), tile_count(width, dilation)
    tiles = tiles.view(TILE, TILE, batch, rows // dilation, dilation, -1, dilation, len(weight))
    output = tiles.permute(2, 3, 0, 4, 5, 1, 6, 7).reshape(batch, rows * TILE, columns * TILE, -1)
    return output[:, :height, :width].contiguous().permute(0, 3, 1, 2)


class _TapwiseConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.dilation, ctx.padding = dilation, dilation * (weight.shape[2] // 2)
        return F.conv2d(maps, weight, None, 1, ctx.padding, dilation)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        maps, weight = ctx.saved_tensors
        for_maps = for_weight = None
        if ctx.needs_input_grad[0]:
            geometry = [1, 1], [ctx.padding] * 2, [ctx.dilation] * 2, False, [0, 0], 1
            for_maps, _, _ = torch.ops.aten.convolution_backward(
                gradient, maps, weight, None, *geometry, [True, False, False]
            )
        if ctx.needs_input_grad[1]:
            for_weight = _weight_gradient(gradient, maps, weight, ctx.dilation)
        return for_maps, for_weight, None


def _weight_gradient(gradient: Tensor, maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
    def overlap(tensor: Tensor, down: int, right: int) -> Tensor:
        height, width = tensor.shape[2:]
        rows = slice(max(down, 0), max(height + min(down, 0), 0))
        columns = slice(max(right, 0), max(width + min(right, 0), 0))
        return tensor[:, :, rows, columns].permute(0, 2, 3, 1).flatten(0, 2)

    side = weight.shape[2]
    result = weight.new_empty((len(weight), side, side, weight.shape[1]))
    for row, column in product(range(side), repeat=2):
        down, right = (row - side // 2) * dilation, (column - side // 2) * dilation
        outputs, inputs = overlap(gradient, -down, -right), overlap(maps, down, right)
        torch.mm(outputs.T, inputs, out=result[:, row, column])
    return result.permute(0, 3, 1, 2)


def tapwise_conv2d(maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Convolve directly, but leave the padding out of the weight's gradient.

    On a 32x32 map, 43% of the taps of ASPP's dilated convolutions fall on padding.
    """
    return _TapwiseConvolution.apply(maps, weight, dilation)
