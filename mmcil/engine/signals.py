"""Turns pre-emption signals into a request to save and stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread

from mmengine.registry import FUNCTIONS

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def stop_requests() -> Iterator[Event]:
    """Yield an event that a stop signal sets, in place of ending the process."""
    requested = Event()
    handled = STOP_SIGNALS if current_thread() is main_thread() else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in handled}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@FUNCTIONS.register_module()
def outlive_stop_signals(worker_id: int) -> None:
    """Keep a loader worker alive when a scheduler signals the whole job.

    A dead worker would crash the main process before it has saved.
    """
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
