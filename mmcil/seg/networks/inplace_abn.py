"""The network of the MiB family's papers, and the weights that InPlace-ABN code has saved.

InPlace-ABN is batch normalisation and a leaky ReLU in one, so plain layers can stand in for it.
"""

import re
from collections.abc import Mapping
from typing import Any

import torch
from mmengine.runner import CheckpointLoader
from mmseg.models import ResNet
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.errors import InputError

SLOPE, EPSILON = 0.01, 1e-5
RESNET_NAMES = {
    r"^mod1\.": "",
    r"^mod(\d)\.block(\d+)\.": lambda found: f"layer{int(found[1]) - 1}.{int(found[2]) - 1}.",
    r"convs\.": "",
    r"proj_conv": "downsample.0",
    r"proj_bn": "downsample.1",
}
HEAD_NAMES = {
    r"^map_convs\.(\d)": r"aspp_modules.\1.conv",
    r"^global_pooling_(conv|bn)": r"image_pool.1.\1",
    r"^red_bn": "bottleneck.bn",
}
BRANCHES = 4

Weights = dict[str, Tensor]


def as_batch_norm(saved: Mapping[str, Tensor]) -> Weights:
    """Convert InPlace-ABN weights to BatchNorm's. InPlace-ABN scales by ``|weight| + epsilon``."""
    weights = {key.removeprefix("module."): tensor for key, tensor in saved.items()}
    for key in [key for key, x in weights.items() if key.endswith(".weight") and x.ndim == 1]:
        weights[key] = weights[key].abs() + EPSILON
        weights[key.removesuffix("weight") + "num_batches_tracked"] = torch.tensor(0)
    return weights


def _renamed(weights: Weights, names: Mapping[str, Any]) -> Weights:
    for pattern, name in names.items():
        weights = {re.sub(pattern, name, key): tensor for key, tensor in weights.items()}
    return weights


def _part(weights: Weights, name: str) -> Weights:
    return {k.removeprefix(f"{name}."): v for k, v in weights.items() if k.startswith(f"{name}.")}


@MODELS.register_module()
class LeakyResNet(ResNet):
    """mmseg's ``ResNet`` with leaky ReLUs. ``init_cfg`` may name InPlace-ABN's ImageNet weights."""

    negative_slope = SLOPE

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for module in self.modules():
            if isinstance(getattr(module, "relu", None), nn.ReLU):
                module.relu = nn.LeakyReLU(SLOPE, inplace=True)

    def init_weights(self) -> None:
        if not isinstance(self.init_cfg, dict) or "checkpoint" not in self.init_cfg:
            return super().init_weights()
        saved = CheckpointLoader.load_checkpoint(self.init_cfg["checkpoint"], "cpu")
        weights = saved.get("state_dict", saved)
        if any("mod1." in key for key in weights):
            weights = _renamed(as_batch_norm(weights), RESNET_NAMES)
        self.load_state_dict(weights, strict=False)


def _head(theirs: Weights) -> Weights:
    """Convert MiB's head, which has one norm for four branches and fuses the pooled one apart."""
    ours = _renamed({k: v for k, v in theirs.items() if "map_bn" not in k}, HEAD_NAMES)
    for key, tensor in _part(theirs, "map_bn").items():
        parts = tensor.chunk(BRANCHES) if tensor.ndim else [tensor] * BRANCHES
        ours.update({f"aspp_modules.{i}.bn.{key}": own.clone() for i, own in enumerate(parts)})
    fusion = "bottleneck.conv.weight" if "red_bn.weight" in theirs else "bottleneck.weight"
    ours[fusion] = torch.cat([ours.pop("pool_red_conv.weight"), ours.pop("red_conv.weight")], 1)
    return ours


def from_authors(saved: Mapping[str, Any], source: str) -> tuple[Weights, list[int]]:
    """Return a checkpoint of MiB, PLOP, WILSON or PIFS under our names, and its steps' channels."""
    try:
        theirs = as_batch_norm(saved["model_state"].get("model", saved["model_state"]))
        body, head = _part(theirs, "body"), _head(_part(theirs, "head"))
        rows = _part(theirs, "cls.cls") or _part(theirs, "cls")
        sizes = [len(rows[f"{i}.weight"]) for i in range(sum("weight" in key for key in rows))]
        for kind in (kind for kind in ("weight", "bias") if f"0.{kind}" in rows):
            head[f"conv_seg.{kind}"] = torch.cat([rows[f"{i}.{kind}"] for i in range(len(sizes))])
    except (KeyError, AttributeError) as error:
        raise InputError(
            f"{source} is neither mmcil's nor a DeepLabv3 of the MiB family: it lacks {error}."
        ) from error
    if "mod1.bn1.weight" in body:  # WideResNet38 already uses the authors' names.
        body = _renamed(body, RESNET_NAMES)
    parts = {"backbone": body, "decode_head": head}
    return {f"{name}.{k}": v for name, own in parts.items() for k, v in own.items()}, sizes
