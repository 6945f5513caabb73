"""The baselines ILOD, Faster ILOD and LwF. MMA shares their box and RPN losses."""

from typing import Any

from mmdet.registry import MODELS
from torch import Tensor

from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.det.methods.losses import DetectorDistillationLoss
from mmcil.functional import detection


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
class RPNDistillationLoss(DetectorDistillationLoss):
    """Eq. 3.16, on every level's ``(B, A, h, w)`` anchors where the teacher's objectness leads.

    Args:
        margin: An anchor's deltas count if the teacher's objectness logit leads by more than this.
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
