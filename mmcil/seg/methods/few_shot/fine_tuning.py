"""Losses on prototypes, and a hook that holds the old ones in place."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.engine.family.growth import class_axes
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.functional import Strip, softmax_loss
from mmcil.seg.methods.losses import SupervisedLoss
from mmcil.seg.methods.lwf import DistillationLoss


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
    """Keeps the old classes' rows of every classifier as they were, weight decay included.

    Args:
        old_classes: Rows of the previous model.
    """

    def __init__(self, old_classes: int) -> None:
        self.old_classes = old_classes

    def before_train(self, runner: Any) -> None:
        parameters = dict(unwrapped(runner.model).named_parameters())
        rows = [
            axis.by_class(parameters[key].detach())[: self.old_classes]
            for key, axis in class_axes(runner).items()
            if key in parameters
        ]
        self._rows = [(own, own.clone()) for own in rows]

    @torch.no_grad()
    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        for rows, frozen in self._rows:
            rows.copy_(frozen)
