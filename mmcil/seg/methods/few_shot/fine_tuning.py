"""Losses on prototypes, and a hook that holds the old ones in place."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.engine.training.checkpoints import unwrapped
from mmcil.functional import Strip, softmax_loss
from mmcil.seg.methods.losses import DistillationLoss, SupervisedLoss


@MODELS.register_module()
class PrototypeDistillationLoss(DistillationLoss):
    """Eq. 4.6 over all ``C`` classes, divided by ``C``. The teacher is the imprinted model.

    It takes both networks' ``(B, C, h, w)`` logits; the teacher's rows are those of Eq. 4.5.

    Args:
        classes: ``C``, background included.
        loss_weight: The thesis's λ times ``C``.
        loss_name: Its name in the log.
    """

    teacher_starts_the_stage = True

    def __init__(self, classes: int, loss_weight: float = 1.0, loss_name: str = "loss_kd") -> None:
        super().__init__(classes, loss_weight=loss_weight, loss_name=loss_name)


@MODELS.register_module()
class PrototypeAlignmentLoss(SupervisedLoss):
    """Minus the label's score, on labelled pixels. It is not in the thesis.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels.

    A softmax ignores what all scores share, so after a short base step the features still share
    a large part. Imprinted prototypes then contain it, and outscore the trained ones everywhere.
    This loss turns each feature towards its prototype instead.
    """

    classifier_type = "CosineClassifier"

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return softmax_loss(strip, 0.0, label_weight=strip.labelled)


@HOOKS.register_module()
class FrozenRowsHook(Hook):
    """Keeps the old classes' rows of the main classifier as they were, weight decay included.

    Args:
        old_classes: Rows of the previous model.
    """

    def __init__(self, old_classes: int) -> None:
        self.old_classes = old_classes

    def before_train(self, runner: Any) -> None:
        parameters = unwrapped(runner.model).decode_head.conv_seg.parameters(recurse=False)
        self._rows = [(p, p[: self.old_classes].detach().clone()) for p in parameters]

    @torch.no_grad()
    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        for parameter, rows in self._rows:
            parameter[: self.old_classes] = rows


@HOOKS.register_module()
class NewClassPriorHook(Hook):
    """Lowers the new classes' ``(C,)`` biases when training ends. It is not in the thesis.

    Images that were chosen for a class make it seem more common than it is. A classifier without
    biases is left as it is.

    Args:
        old_classes: Rows of the previous model.
        shift: By how much, in logits: one number, or one for each new class.
    """

    def __init__(self, old_classes: int, shift: float | Sequence[float]) -> None:
        self.old_classes, self.shift = old_classes, shift

    @torch.no_grad()
    def apply(self, model: Any) -> None:
        """Lower a segmentor's biases."""
        if (bias := getattr(model.decode_head.conv_seg, "bias", None)) is not None:
            bias[self.old_classes :] -= bias.new_tensor(self.shift)

    def after_train(self, runner: Any) -> None:
        self.apply(unwrapped(runner.model))
