"""MMA, from thesis section 3.3. The formulas are in :mod:`mmcil.functional.detection`."""

from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor

from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.det.methods.losses import DetectorDistillationLoss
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


@MODELS.register_module()
class UnbiasedRoIDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.15, on ``(R, C + 1)`` logits: the teacher's background may be any new class."""

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.unbiased_distillation(student.logits, teacher.logits)


@MODELS.register_module()
class MaskDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.19: sigmoid cross-entropy against the old classes' ``(R, n, h, w)`` masks."""

    needs_masks = True

    def compare(self, student: Outputs, teacher: Outputs) -> Tensor:
        return detection.mask_distillation(student.masks, teacher.masks)
