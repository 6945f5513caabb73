"""Uses ``torch.compile`` only where it matches eager mode and is no slower."""

import logging
import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

LOG = logging.getLogger("mmcil")
TIMED_RUNS, TIMING_NOISE = 3, 1.1
MOST_GRAPHS = 64
"""The recompile limit per function. torch's default of 8 is too low for two networks' blocks."""


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yield the tensors in nested lists, tuples and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple, Mapping)):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(child)


def _signature(value: Any) -> Hashable:
    if isinstance(value, Tensor):
        return value.shape, value.dtype, value.requires_grad
    if isinstance(value, (list, tuple)):
        return tuple(map(_signature, value))
    if isinstance(value, nn.Module):
        return id(value), value.training
    return getattr(getattr(value, "func", value), "__qualname__", type(value).__name__)


def relative_error(found: Any, expected: Any) -> float:
    """Return the norm of the difference over that of ``expected``, across all their tensors."""
    pairs = list(zip(tensors_in(found), tensors_in(expected), strict=True))
    gap = math.hypot(*(float((ours.float() - plain.float()).norm()) for ours, plain in pairs))
    size = math.hypot(*(float(plain.float().norm()) for _, plain in pairs))
    return gap / max(size, 1e-30)


def _seconds(work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(TIMED_RUNS):
        work()
    wait()
    return time.perf_counter() - start


class Compiler:
    """Tries the compiled form of a function on the first call with each shape of arguments.

    That form is kept if it gives the plain result and is no slower. After an error or a wrong
    result nothing more is compiled. Either is reported in one line of the ``mmcil`` logger.

    Args:
        subject: What the log calls the code.
        most_shapes: How many shapes to try. Others run eagerly, to bound the compile time.

    Attributes:
        verdicts: For each shape that was tried, whether it runs compiled.
    """

    tolerances: tuple[float, ...] = (1e-3, 1e-3)
    """The relative error allowed in each part of what :meth:`probe` returns."""

    def __init__(self, subject: str, most_shapes: int) -> None:
        self.subject, self.most_shapes = subject, most_shapes
        self.verdicts: dict[Hashable, bool] = {}
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._said_slower = False

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the compiled form."""
        return torch.compile(function, dynamic=False, fullgraph=True)

    def settings(self) -> AbstractContextManager[Any]:
        """Return the context in which compiling happens."""
        return torch._dynamo.config.patch(cache_size_limit=MOST_GRAPHS)

    def probe(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Run the eager or compiled function without side effects, and return what to compare."""
        return function(*args, **kwargs)

    def refusal(self, *args: Any, **kwargs: Any) -> str | None:
        """Return why compiling is not even worth a try for these arguments."""
        return None

    def give_up(self, reason: str) -> None:
        """Run everything eagerly from now on."""
        LOG.warning(f"Running {self.subject} without torch.compile: {reason}")
        self.verdicts, self.most_shapes = {}, 0

    def _wins(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
        if function not in self._compiled:
            self._compiled[function] = self.compile(function)
        plain, compiled = (
            lambda form=form: self.probe(form, *args, **kwargs)
            for form in (function, self._compiled[function])
        )
        with self.settings():
            errors = list(map(relative_error, compiled(), plain()))
            for error, tolerance in zip(errors, self.tolerances, strict=True):
                if not error <= tolerance:
                    raise ArithmeticError(f"its result is off by {error:.1%}")
            faster = _seconds(compiled) <= TIMING_NOISE * _seconds(plain)
        if not faster and not self._said_slower:
            LOG.warning(f"Running some of {self.subject} without torch.compile, which was slower.")
            self._said_slower = True
        return faster

    def __call__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Return ``function(*args, **kwargs)``."""
        key = function, _signature([*args, *kwargs.values()])
        try:
            if key not in self.verdicts and len(self.verdicts) < self.most_shapes:
                if reason := self.refusal(*args, **kwargs):
                    self.give_up(reason)
                else:
                    self.verdicts[key] = self._wins(function, *args, **kwargs)
            if self.verdicts.get(key):
                return self._compiled[function](*args, **kwargs)
        # The errors of Dynamo, Inductor, Triton and the C compiler share no base class. An error
        # in the function itself is raised again by the eager call below.
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            self.give_up(f"{type(error).__name__}: {first_line}")
        return function(*args, **kwargs)
