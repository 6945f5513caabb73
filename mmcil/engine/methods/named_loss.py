"""The base class of every method's losses."""

from typing import ClassVar

from torch import nn

from mmcil.errors import InputError


class NamedLoss(nn.Module):
    """A loss with a weight and a name for the log.

    Subclasses define ``forward(student, teacher, labels)`` on the outputs of the two networks.
    """

    needs_teacher: ClassVar[bool] = False
    # If set, the teacher is the model at the start of this stage, not the previous step's model.
    teacher_starts_the_stage: ClassVar[bool] = False
    needs_background: ClassVar[bool] = False

    def __init__(self, loss_weight: float = 1.0, loss_name: str = "loss_ce") -> None:
        super().__init__()
        if isinstance(loss_weight, bool) or not isinstance(loss_weight, (int, float)):
            raise InputError(
                f"loss_weight of {type(self).__name__} is {loss_weight!r}. Give a number."
            )
        self.loss_weight = loss_weight
        self.loss_name = loss_name
