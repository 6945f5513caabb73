"""What a segmentor computes, as its losses and hooks see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from mmcil.engine.family.step_model import encode
from mmcil.engine.speed.frozen_layers import Maps


class Outputs(NamedTuple):
    """One network's outputs.

    Attributes:
        features: The encoder's, per level.
        logits: ``(B, C, h, w)``, at the head's resolution.
        head_features: ``(B, D, h, w)``, what the classifier took.
    """

    features: Sequence[Tensor]
    logits: Tensor
    head_features: Any = None


class Batch(NamedTuple):
    """One training batch.

    Attributes:
        images: ``(B, 3, H, W)``, normalised.
        labels: ``(B, H, W)``.
        samples: The data samples.
        teacher: None unless a loss needs it.
    """

    images: Tensor
    labels: Tensor
    samples: Sequence[Any]
    student: Outputs
    teacher: Any


def run_network(network: Any, images: Tensor, frozen: Maps | None = None) -> Outputs:
    """Run the encoder and the main head."""
    features = encode(network, images, frozen)
    logits = network.decode_head(features)
    return Outputs(features, logits, network.decode_head.conv_seg.take_input())
