"""Trains in a child process, and kills it at a chosen moment."""

import os
import signal
import threading
from itertools import count
from pathlib import Path

from support import Probe

import mmcil
import mmcil.engine.run.driver
import mmcil.seg


def train_until_killed(config, folder, options, kind, skipped, delay):
    """Die at the next moment of ``kind`` after ``skipped`` others, ``delay`` seconds later."""
    moments, replace = count(), Path.replace

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def moment(happening):
        if happening == kind and next(moments) == skipped:
            die() if kind != "iteration" else threading.Timer(delay, die).start()

    def replacing(partial, path):
        if path.suffix == ".pth":
            moment("save")
        replace(partial, path)
        if path.name in ("final.pth", "step.json"):
            moment("between steps")

    Path.replace = replacing
    Probe.calls = {"before_train_iter": lambda runner, batch: moment("iteration")}
    mmcil.train(config, folder, options=options, resume=True)
