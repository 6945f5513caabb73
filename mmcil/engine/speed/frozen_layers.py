"""Splits a ResNet after its frozen layers, which a teacher and its student then run once."""

from typing import Any

import torch
from torch import Tensor, nn

Maps = list[Tensor]


def frozen_state(backbone: Any) -> dict[str, Tensor] | None:
    """Return the tensors of the frozen stem and stages, or None if they cannot be split off."""
    if type(backbone).forward.__qualname__ != "ResNet.forward" or backbone.frozen_stages < 0:
        return None
    later = tuple(f"{name}." for name in backbone.res_layers[backbone.frozen_stages :])
    return {key: x for key, x in backbone.state_dict().items() if not key.startswith(later)}


def same_frozen_layers(first: nn.Module, second: nn.Module) -> bool:
    """Return whether two backbones freeze the same layers, with the same weights."""
    ours, theirs = frozen_state(first), frozen_state(second)
    if ours is None or theirs is None or ours.keys() != theirs.keys():
        return False
    return all(torch.equal(ours[key], theirs[key]) for key in ours)


def _run_stages(backbone: Any, names: list[str], maps: Maps) -> Maps:
    for name in names:
        maps = [*maps, getattr(backbone, name)(maps[-1])]
    return maps


def run_frozen(backbone: Any, images: Tensor) -> Maps:
    """Return the outputs of the stem and of each frozen stage."""
    if backbone.deep_stem:
        stem = backbone.stem(images)
    else:
        stem = backbone.relu(backbone.norm1(backbone.conv1(images)))
    names = backbone.res_layers[: backbone.frozen_stages]
    return _run_stages(backbone, names, [backbone.maxpool(stem)])


def run_rest(backbone: Any, frozen: Maps) -> tuple[Tensor, ...]:
    """Finish what :func:`run_frozen` began, and return what the backbone's ``forward`` would."""
    maps = _run_stages(backbone, backbone.res_layers[backbone.frozen_stages :], frozen)
    return tuple(x for stage, x in enumerate(maps[1:]) if stage in backbone.out_indices)
