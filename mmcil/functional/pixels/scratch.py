"""Buffers that successive strips share."""

import math
from collections.abc import Callable, Hashable, Sequence
from threading import get_ident

from torch import Tensor


class Scratch:
    """Hands out the same memory for each strip that a thread works on.

    On a CPU, fresh memory costs a page fault per page, which is more than the arithmetic on it.
    A GPU's allocator and ``torch.compile`` reuse memory themselves.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._buffers: dict[tuple[int, str], Tensor] = {}
        self._constants: dict[Hashable, Tensor] = {}

    def buffer(self, name: str, shape: Sequence[int], like: Tensor) -> Tensor | None:
        """Return a value for ``out=``, valid until ``name`` is asked for again."""
        if not self.enabled:
            return None
        key, size = (get_ident(), name), math.prod(shape)
        if key not in self._buffers or len(self._buffers[key]) < size:
            self._buffers[key] = like.new_empty(size)
        return self._buffers[key][:size].view(shape)

    def constant(self, key: Hashable, make: Callable[[], Tensor]) -> Tensor:
        """Return what ``make`` gave for an earlier strip with the same ``key``."""
        if not self.enabled:
            return make()
        if key not in self._constants:
            self._constants[key] = make()
        return self._constants[key]
