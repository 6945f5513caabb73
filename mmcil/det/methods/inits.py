"""Ways to set a grown detector's new rows."""

from typing import Any

from mmdet.registry import TASK_UTILS


@TASK_UTILS.register_module()
class MeanShapeInit:
    """A new class's ``(4, D)`` box rows and ``(1, D)`` mask row start as the old classes' mean.

    How to fit an object is much the same for all classes. The class scores are left as they are.

    Args:
        old_classes: Classes of the previous model.
        classes: This step's.
    """

    def __init__(self, old_classes: int, classes: int) -> None:
        self.old_classes, self.classes = old_classes, classes

    def __call__(self, layer: Any, old_rows: int) -> None:
        rows = old_rows // self.old_classes
        if len(layer.weight) == rows * self.classes:  # The scores have a further row, background's.
            for parameter in layer.parameters():
                by_class = parameter.unflatten(0, (self.classes, rows))
                by_class[self.old_classes :] = by_class[: self.old_classes].mean(0)
