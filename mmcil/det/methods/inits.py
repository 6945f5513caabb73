"""Initialisers for the new classes' rows in a detector's heads."""

from typing import Any

from mmdet.registry import TASK_UTILS


@TASK_UTILS.register_module()
class MeanShapeInit:
    """A new class's ``(4, D)`` box rows and ``(1, D)`` mask row start as the old classes' mean.

    Box regression and masks are much alike across classes. The classifier is left as it is.

    Args:
        old_classes: The number of classes of the previous model.
        classes: The number of classes in this step.
    """

    def __init__(self, old_classes: int, classes: int) -> None:
        self.old_classes, self.classes = old_classes, classes

    def __call__(self, layer: Any, old_rows: int) -> None:
        rows = old_rows // self.old_classes
        if len(layer.weight) == rows * self.classes:  # The classifier also has a background row.
            for parameter in layer.parameters():
                by_class = parameter.unflatten(0, (self.classes, rows))
                by_class[self.old_classes :] = by_class[: self.old_classes].mean(0)
