"""Folds a frozen network's batch normalisation into its convolutions."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils.fusion import fuse_conv_bn_weights

Network = TypeVar("Network", bound=nn.Module)

# Loose enough for TF32 convolutions; a wrongly folded layer is off by far more.
TOLERANCE = 1e-2


def _find_conv_norm_pairs(
    network: Network, probe: Callable[[Network], Sequence[Tensor]]
) -> tuple[Any, Any]:
    """Run the probe. Return its outputs, and the conv and norm names that it ran back to back."""
    names = {module: name for name, module in network.named_modules()}
    calls: Counter[nn.Module] = Counter()
    latest: list[Any] = [None, None]
    pairs = []

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if not isinstance(module, _BatchNorm):
            latest[:] = module, output
        elif inputs[0] is latest[1] and module.running_mean is not None:
            pairs.append((latest[0], module))

    watched = [module for module in names if isinstance(module, (nn.Conv2d, _BatchNorm))]
    handles = [module.register_forward_hook(record) for module in watched]
    outputs = probe(network)
    for handle in handles:
        handle.remove()
    return outputs, [(names[c], names[n]) for c, n in pairs if calls[c] == calls[n] == 1]


@torch.no_grad()
def folded(network: Network, probe: Callable[[Network], Sequence[Tensor]]) -> Network:
    """Return a copy of an evaluation-mode network without its foldable normalisation layers.

    Pairs are found by watching a forward pass, since backbones name them in many ways. If the
    copy's outputs differ, some convolution had a second reader, and ``network`` is returned.

    Args:
        network: Any network.
        probe: Runs it on a small input, and returns the outputs that matter.
    """
    expected, pairs = _find_conv_norm_pairs(network, probe)
    result = copy.deepcopy(network)
    for conv_name, norm_name in pairs:
        conv: Any = result.get_submodule(conv_name)
        norm: Any = result.get_submodule(norm_name)
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
        parent, _, attribute = norm_name.rpartition(".")
        setattr(result.get_submodule(parent), attribute, nn.Identity())
    outputs = zip(probe(result), expected, strict=True)
    agrees = all((got - want).norm() <= TOLERANCE * want.norm() for got, want in outputs)
    return result if agrees else network
