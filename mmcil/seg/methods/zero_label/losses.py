"""Cross-entropies that tell seen classes from unseen ones."""

from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor

from mmcil import functional
from mmcil.functional import Strip
from mmcil.seg.methods.losses import SupervisedLoss


@MODELS.register_module()
class SeenCrossEntropyLoss(SupervisedLoss):
    """Eq. 4.10 and 4.11: cross-entropy with a softmax over the seen classes only.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels.

    Args:
        seen_classes: How many channels, from the first, are seen classes.
        **kwargs: Arguments of :class:`~mmcil.seg.SupervisedLoss`.
    """

    def __init__(self, seen_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seen_classes = seen_classes

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.restricted_cross_entropy(strip, self.seen_classes, self.class_weight)


@MODELS.register_module()
class TwoTermCrossEntropyLoss(SupervisedLoss):
    """Eq. 4.15: cross-entropy on the labels, plus λ times that on the pseudo-labels.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels.

    Both are divided by all pixels, as in Eq. 4.11.

    Args:
        classes: The number of channels.
        seen_classes: How many of them, from the first, have true labels.
        pseudo_weight: λ.
        **kwargs: Arguments of :class:`~mmcil.seg.SupervisedLoss`.
    """

    def __init__(
        self, classes: int, seen_classes: int, pseudo_weight: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        weights = torch.ones(classes) if self.class_weight is None else self.class_weight
        weights[seen_classes:] *= pseudo_weight
        self.class_weight = weights

    def normaliser(self, labels: Tensor, ignore_index: int) -> Tensor | float:
        return labels.numel()

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.cross_entropy(strip, self.class_weight)
