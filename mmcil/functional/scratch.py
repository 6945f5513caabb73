"""Buffers that successive strips share."""

import math
from collections.abc import Sequence

from torch import Tensor


class Scratch:
    """Hands out the same memory for each strip.

    On a CPU, fresh memory costs a page fault per page, which is more than the arithmetic on it.
    A GPU's allocator and ``torch.compile`` reuse memory themselves.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._buffers: dict[str, Tensor] = {}

    def buffer(self, name: str, shape: Sequence[int], like: Tensor) -> Tensor | None:
        """Return a value for ``out=``, valid until ``name`` is asked for again."""
        if not self.enabled:
            return None
        size = math.prod(shape)
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = like.new_empty(size)
        return self._buffers[name][:size].view(shape)
