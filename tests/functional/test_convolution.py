import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mmcil.engine.speed.convolution import CpuConv2d, use_cpu_convolutions
from mmcil.functional.convolution import tapwise_conv2d, winograd_conv2d


@pytest.mark.parametrize(
    ("convolve", "side"), [(winograd_conv2d, 3), (tapwise_conv2d, 3), (tapwise_conv2d, 1)]
)
@given(height=st.integers(1, 19), width=st.integers(1, 19), dilation=st.integers(1, 7))
def test_equals_the_direct_convolution(convolve, side, height, width, dilation):
    maps = torch.randn(2, 3, height, width, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, 3, side, side, dtype=torch.float64, requires_grad=True)
    ours = convolve(maps, weight, dilation)
    direct = F.conv2d(maps, weight, None, 1, dilation * (side // 2), dilation)
    torch.testing.assert_close(ours, direct)
    upstream = torch.randn_like(direct)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, (maps, weight), upstream) for y in (ours, direct))
    )


def test_switched_network_agrees_with_float64():
    network = nn.Sequential(
        nn.Conv2d(128, 128, 3, padding=1),
        nn.Conv2d(128, 128, 3, padding=12, dilation=12, bias=False),
        nn.Conv2d(128, 128, 1),
        nn.Conv2d(128, 128, 3, stride=2, padding=1),
        nn.Conv2d(128, 128, 3),
    )
    exact = copy.deepcopy(network).double()
    use_cpu_convolutions(network)
    assert [type(layer) is CpuConv2d for layer in network] == [True, True, True, False, False]
    images = torch.randn(1, 128, 24, 24)
    network(images).square().sum().backward()
    exact(images.double()).square().sum().backward()
    for ours, theirs in zip(network.parameters(), exact.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() < 1e-5 * theirs.grad.norm()
