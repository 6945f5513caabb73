"""Where a tensor keeps each class's weights."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from mmcil.errors import InputError


@dataclass(frozen=True)
class ClassAxis:
    """The layout of a tensor whose size depends on the number of classes.

    Along ``dim`` it holds ``groups`` blocks. Each block has ``rows`` entries for the first class,
    then as many for each further class, and last ``trailing`` entries that belong to no class.

    Attributes:
        dim: The dimension that grows.
        rows: Entries per class, such as four box deltas.
        groups: Blocks, such as one for each anchor.
        trailing: Entries that stay last, such as an R-CNN's background score.
    """

    dim: int = 0
    rows: int = 1
    groups: int = 1
    trailing: int = 0

    def _blocks(self, tensor: Tensor) -> Tensor:
        return tensor.movedim(self.dim, 0).unflatten(0, (self.groups, -1)).transpose(0, 1)

    def classes(self, tensor: Tensor) -> int:
        """Return how many classes a tensor is for."""
        return (tensor.shape[self.dim] // self.groups - self.trailing) // self.rows

    def by_class(self, tensor: Tensor) -> Tensor:
        """Return a ``(classes, rows, groups, ...)`` view of the classes' entries."""
        classes = self.classes(tensor)
        return self._blocks(tensor)[: classes * self.rows].unflatten(0, (classes, self.rows))

    def grows(self, old: Tensor, new: Tensor) -> bool:
        """Return whether ``new`` differs from ``old`` only by having more classes."""
        if old.ndim != new.ndim or old.shape[self.dim] % self.groups:
            return False
        shape = list(old.shape)
        shape[self.dim] += (self.classes(new) - self.classes(old)) * self.rows * self.groups
        return self.classes(new) > self.classes(old) and shape == list(new.shape)

    def copy_old(self, old: Tensor, new: Tensor) -> Tensor:
        """Write ``old`` into a tensor with more classes, whose further classes stay as they are."""
        self.by_class(new)[: self.classes(old)] = self.by_class(old)
        if self.trailing:
            self._blocks(new)[-self.trailing :] = self._blocks(old)[-self.trailing :]
        return new


ClassAxes = Mapping[str, ClassAxis]
"""The axis of each class-dependent tensor, by its key in the ``state_dict``."""


def find_axis(key: str, fewer: Tensor, more: Tensor, classes: int, grouped: bool) -> ClassAxis:
    """Derive an axis from a tensor for ``classes`` classes, and the same one for one class more.

    Shapes cannot tell ``rows`` from ``groups``, so ``grouped`` says which of the two it is.
    """
    dims = [dim for dim in range(fewer.ndim) if fewer.shape[dim] != more.shape[dim]]
    if len(dims) != 1:
        raise InputError(f"{key} depends on the classes in {len(dims)} dimensions, so cannot grow.")
    per_class = more.shape[dims[0]] - fewer.shape[dims[0]]
    rest = fewer.shape[dims[0]] - classes * per_class
    if grouped:
        return ClassAxis(dims[0], groups=per_class, trailing=rest // per_class)
    return ClassAxis(dims[0], rows=per_class, trailing=rest)
