"""The distillation baselines LwF, LwF-MC and ILT."""

from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmcil import functional
from mmcil.engine.methods.named_loss import NamedLoss
from mmcil.functional import Strip
from mmcil.seg.families.dense.outputs import Outputs
from mmcil.seg.methods.losses import PixelLoss, SupervisedLoss


@MODELS.register_module()
class DistillationLoss(PixelLoss):
    """Eq. 3.5: LwF's distillation of the teacher's ``K`` classes, divided by ``K``.

    It takes ``(B, C, h, w)`` logits and the teacher's ``(B, K, h, w)``.

    The thesis has no such division, but the published weights assume it.

    Args:
        old_classes: ``K``, background included.
        **kwargs: ``loss_weight`` and ``loss_name``.
    """

    needs_teacher = True

    def __init__(self, old_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.old_classes = old_classes

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.distillation(strip)

    def normaliser(self, labels: Tensor, ignore_index: int) -> Tensor | float:
        return labels.numel() * self.old_classes


@MODELS.register_module()
class PixelBinaryCrossEntropyLoss(SupervisedLoss):
    """LwF-MC's supervision: sigmoid cross-entropy, summed over channels.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels. The thesis gives no equation.
    """

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.binary_cross_entropy(strip, self.class_weight)


@MODELS.register_module()
class BinaryDistillationLoss(PixelLoss):
    """LwF-MC's distillation: sigmoid cross-entropy, summed over the teacher's channels.

    It takes ``(B, C, h, w)`` logits and the teacher's ``(B, K, h, w)``.
    """

    needs_teacher = True

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.binary_distillation(strip)


@MODELS.register_module()
class FeatureDistillationLoss(NamedLoss):
    """ILT: the mean squared difference from the teacher's ``(B, D, h, w)`` encoder features.

    Args:
        level: Which of the encoder's outputs to compare, or ``head`` for the classifier's input.
        **kwargs: ``loss_weight`` and ``loss_name``.
    """

    needs_teacher = True

    def __init__(self, level: int | str = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.level = level

    def forward(self, student: Outputs, teacher: Outputs, labels: Tensor) -> Tensor:
        ours, theirs = (
            outputs.head_features if self.level == "head" else outputs.features[int(self.level)]
            for outputs in (student, teacher)
        )
        dtype = torch.promote_types(ours.dtype, torch.float32)
        return self.loss_weight * F.mse_loss(ours.to(dtype), theirs.to(dtype))
