"""Which classes each image of a batch is known to show."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def tagged_classes(samples: Sequence[Any], logits: Tensor) -> Tensor:
    """Return ``(B, C)`` flags of the classes that are marked anywhere in each whole image."""
    flags = torch.zeros(logits.shape[:2])
    for row, sample in zip(flags, samples, strict=True):
        row[sample.image_classes] = 1
    return flags.to(logits.device, non_blocking=True)
