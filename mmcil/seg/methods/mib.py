"""MiB, from thesis section 3.2, in which background may stand for any class."""

import math
from typing import Any

from mmseg.registry import MODELS, TASK_UTILS
from torch import Tensor

from mmcil import functional
from mmcil.errors import InputError
from mmcil.functional import Strip
from mmcil.seg.methods.losses import SupervisedLoss
from mmcil.seg.methods.lwf import DistillationLoss


@MODELS.register_module()
class UnbiasedCrossEntropyLoss(SupervisedLoss):
    """Eq. 3.3: cross-entropy in which a background label stands for any old class.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels. Its sum is Eq. 3.4.

    Args:
        old_classes: Channels of the previous model, background included.
        old_labels: Whether a label of an old class stands for that class alone.
        has_background: Whether channel 0 is background.
        **kwargs: Arguments of :class:`SupervisedLoss`.
    """

    counts_unlabelled = True

    def __init__(
        self, old_classes: int, old_labels: bool = False, has_background: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.first_exact = int(has_background) if old_labels else None
        if old_classes < 1:
            raise InputError("UnbiasedCrossEntropyLoss needs old classes, which step 0 lacks.")
        self.old_classes = old_classes

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.unbiased_cross_entropy(
            strip, self.old_classes, self.class_weight, self.first_exact
        )


@MODELS.register_module()
class UnbiasedDistillationLoss(DistillationLoss):
    """Eq. 3.7: distillation in which the teacher's background stands for any new class too.

    It takes ``(B, C, h, w)`` logits and the teacher's ``(B, K, h, w)``.
    """

    needs_background = True

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.unbiased_distillation(strip)


@TASK_UTILS.register_module()
class BackgroundInit:
    """Eq. 3.8 and 3.9: new classes start as copies of background, and share its probability.

    It sets rows of a ``(C, D, 1, 1)`` weight and a ``(C,)`` bias.

    Old foreground probabilities stay exactly as they were.
    """

    needs_background = True

    def __call__(self, classifier: Any, old_classes: int) -> None:
        if getattr(classifier, "bias", None) is None:
            raise InputError("BackgroundInit needs a linear classifier. Set method.init=None.")
        sharers = classifier.out_channels - old_classes + 1
        classifier.weight[old_classes:] = classifier.weight[0]
        classifier.bias[0] -= math.log(sharers)
        classifier.bias[old_classes:] = classifier.bias[0]
