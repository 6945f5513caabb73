"""Turns pre-emption signals into a request to save and stop."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import Event, current_thread, main_thread

from mmengine.registry import FUNCTIONS

from mmcil.errors import Interrupted

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


@dataclass
class _Handler:
    react: Callable[[], None]

    def __call__(self, number: int, frame: object) -> None:
        self.react()


def _handled() -> list[int]:
    return [number for number in STOP_SIGNALS if isinstance(signal.getsignal(number), _Handler)]


def _drop_handlers() -> None:
    """Restore the default handlers in a forked child, so that a stop signal still ends it."""
    for number in (handled := _handled()):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handled)


# Blocked across the fork, a signal waits for the child's handlers to be dropped, and is not lost.
os.register_at_fork(
    before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _handled()),
    after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, _handled()),
    after_in_child=_drop_handlers,
)


@contextmanager
def _on_stop_signal(react: Callable[[], None]) -> Iterator[None]:
    handled = STOP_SIGNALS if current_thread() is main_thread() else ()
    before = {number: signal.signal(number, _Handler(react)) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def stop_requests() -> Iterator[Event]:
    """Yield an event that a stop signal sets, in place of ending the process."""
    requested = Event()
    with _on_stop_signal(requested.set):
        yield requested


def stopping_at_once() -> AbstractContextManager[None]:
    """Raise ``Interrupted`` on a stop signal, for times when nothing is left unsaved."""

    def stop() -> None:
        raise Interrupted("Stopped by a signal. Continue with --resume.")

    return _on_stop_signal(stop)


@FUNCTIONS.register_module()
def outlive_stop_signals(worker_id: int) -> None:
    """Keep a loader worker alive when a scheduler signals the whole job.

    A dead worker would crash the main process before it has saved.
    """
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
