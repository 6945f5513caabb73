"""The base class of an R-CNN's distillation losses."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from mmcil.det.families.rcnn.outputs import Outputs
from mmcil.engine.methods.named_loss import NamedLoss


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
