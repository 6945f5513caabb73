"""Sigmoid classifiers, decomposed distillation, and an auxiliary classifier.

Background has no classifier. Its logit stays at zero, so a stock arg-max picks it exactly where
no class reaches a probability of one half.
"""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.compat import read_checkpoint
from mmcil.engine import Float32Conv2d, unwrapped
from mmcil.errors import InputError
from mmcil.functional import Strip
from mmcil.seg import Batch, BatchLoss, Outputs, PixelLoss, SupervisedLoss


def _placed(gradient: Tensor, first: int, strip: Strip) -> Tensor:
    """Pad the gradient of some channels, from ``first`` on, to all."""
    return F.pad(gradient, (0, 0, first, strip.bits.shape[1] - first - gradient.shape[1]))


@MODELS.register_module()
class NewClassBinaryLoss(SupervisedLoss):
    """Sigmoid cross-entropy of the new channels of ``(B, C, h, w)`` logits, summed over them.

    Args:
        old_classes: Channels of the previous model.
        positive_weight: The weight of a class's own pixels.
        **kwargs: Arguments of ``SupervisedLoss``.
    """

    needs_background = True

    def __init__(self, old_classes: int, positive_weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.positive_weight = max(old_classes, 1), positive_weight

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        logits = strip.logits()[:, self.first :]
        channels = torch.arange(self.first, strip.bits.shape[1], device=logits.device)
        targets = (strip.labels == channels[:, None]).to(logits.dtype)
        weights = strip.labelled * (1 + (self.positive_weight - 1) * targets)
        loss = (weights * (F.softplus(logits) - targets * logits)).sum()
        return loss, _placed(weights * (logits.sigmoid() - targets), self.first, strip)


@MODELS.register_module()
class OldClassBinaryLoss(PixelLoss):
    """Sigmoid cross-entropy against the teacher's ``(B, K, h, w)`` scores, but for background."""

    needs_teacher = True

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        targets = strip.teacher_logits()[:, 1:].sigmoid()
        logits = strip.logits()[:, 1 : 1 + targets.shape[1]]
        loss = (F.softplus(logits) - targets * logits).sum()
        return loss, _placed(logits.sigmoid() - targets, 1, strip)


def decomposed(features: Tensor, weight: Tensor) -> Tensor:
    """Return the sums of the positive and of the negative products in each logit, stacked.

    ``(B, D, h, w)`` features and ``(K, D, 1, 1)`` weights give ``(B, 2 K, h, w)``.
    """
    features = features.to(weight.dtype)
    signed, absolute = F.conv2d(features, weight), F.conv2d(features.abs(), weight.abs())
    return torch.cat([signed + absolute, signed - absolute], 1) / 2


@MODELS.register_module()
class DecomposedDistillationLoss(BatchLoss):
    """Sigmoid cross-entropy between both networks' :func:`decomposed` old logits, summed.

    It takes their ``(B, D, h, w)`` head features and ``(C, D, 1, 1)`` classifiers.
    """

    needs_teacher = True

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        theirs = model.loaded_teacher(batch.images).classifier.weight
        ours = model.classifier.weight[: len(theirs)]
        logits = decomposed(batch.student.head_features, ours[1:])
        targets = decomposed(batch.teacher.head_features, theirs[1:]).sigmoid()
        return {"dkd": F.binary_cross_entropy_with_logits(logits, targets) * logits.shape[1]}


@MODELS.register_module()
class AuxiliaryClassifierLoss(BatchLoss):
    """Teaches one more classifier to say no to all the detached ``(B, D, h, w)`` features."""

    def create_layers(self, model: Any, probe: Outputs) -> None:
        self.classifier = Float32Conv2d(probe.head_features.shape[1], 1, 1)

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        return {
            "auxiliary": F.softplus(self.classifier(batch.student.head_features.detach())).mean()
        }


@HOOKS.register_module()
class AuxiliaryInitHook(Hook):
    """Zeroes background's row, and starts the new ones as copies of the auxiliary classifier.

    Args:
        old_classes: Channels of the previous model.
        previous_checkpoint: Its weights.
    """

    def __init__(self, old_classes: int, previous_checkpoint: str | None = None) -> None:
        self.old_classes, self.previous_checkpoint = old_classes, previous_checkpoint

    @torch.no_grad()
    def before_train(self, runner: Any) -> None:
        if runner.iter:
            return
        model = unwrapped(runner.model)
        previous = read_checkpoint(self.previous_checkpoint) if self.previous_checkpoint else None
        for kind, rows in model.classifier.named_parameters():
            rows[0] = 0
            if previous is not None:
                key = f"losses.auxiliary.classifier.{kind}"
                if key not in previous.get("method_state", {}):
                    raise InputError(
                        f"{self.previous_checkpoint} has no auxiliary classifier. Train step 0 "
                        "with DKD too."
                    )
                rows[self.old_classes :] = previous["method_state"][key]
