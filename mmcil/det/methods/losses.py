"""Registered losses. The mathematics is in :mod:`mmcil.functional.detection`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor

from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.engine.methods.named_loss import NamedLoss
from mmcil.errors import InputError
from mmcil.functional import detection


@MODELS.register_module()
class UnbiasedClassificationLoss(NamedLoss):
    """Eq. 3.12, as a box head's ``loss_cls``: a negative RoI may be any old class.

    It takes ``(R, C + 1)`` logits and ``(R,)`` labels.

    Args:
        old_classes: Classes of the previous model, which come first. Background does not count.
        loss_weight: The loss's weight.
    """

    def __init__(self, old_classes: int, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        if old_classes < 1:
            raise InputError("UnbiasedClassificationLoss needs old classes, which step 0 lacks.")
        self.old_classes = old_classes

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """Take ``(R, C + 1)`` logits and ``(R,)`` labels, as stock ``CrossEntropyLoss`` does."""
        per_roi = detection.unbiased_classification(logits, labels, self.old_classes)
        reduction = reduction_override or "mean"
        return self.loss_weight * weight_reduce_loss(per_roi, weight, reduction, avg_factor)


class DetectorDistillationLoss(NamedLoss, ABC):
    """Compares the :class:`Outputs` of student and teacher."""

    needs_teacher = True
    needs_rois: ClassVar[bool] = True
    needs_masks: ClassVar[bool] = False

    @abstractmethod
    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        """Return the unweighted loss."""

    def forward(self, student: Outputs, teacher: Outputs, samples: Any = None) -> Tensor:
        return self.loss_weight * self.compare(student, teacher)


@MODELS.register_module()
class UnbiasedRoIDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.15, on ``(R, C + 1)`` logits: the teacher's background may be any new class."""

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.unbiased_distillation(student.logits, teacher.logits)


@MODELS.register_module()
class RoIDistillationLoss(DetectorDistillationLoss):
    """Table 3.6's "CE": LwF's distillation of ``(R, C + 1)`` logits."""

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.renormalised_distillation(student.logits, teacher.logits)


@MODELS.register_module()
class RoILogitDistillationLoss(DetectorDistillationLoss):
    """ILOD, and Table 3.6's "l2": squared error of centred ``(R, C + 1)`` logits."""

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.centred_logit_distillation(student.logits, teacher.logits)


@MODELS.register_module()
class BoxDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.14's second term: squared error of the old classes' ``(R, 4 n)`` deltas."""

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.box_distillation(student.deltas, teacher.deltas)


@MODELS.register_module()
class MaskDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.19: sigmoid cross-entropy against the old classes' ``(R, n, h, w)`` masks."""

    needs_masks = True

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.mask_distillation(student.masks, teacher.masks)


@MODELS.register_module()
class RPNDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.16, on every level's ``(B, A, h, w)`` anchors where the teacher sees more.

    Args:
        margin: The lead in objectness logit from which an anchor's deltas count.
        **kwargs: ``loss_weight``.
    """

    needs_rois = False

    def __init__(self, margin: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        maps = student.objectness, student.anchor_deltas, teacher.objectness, teacher.anchor_deltas
        return detection.rpn_distillation(*maps, self.margin)


@MODELS.register_module()
class RectifiedFeatureDistillationLoss(DetectorDistillationLoss):
    """Faster ILOD's loss on every level's ``(B, D, h, w)`` features."""

    needs_rois = False

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.rectified_feature_distillation(student.features, teacher.features)
