"""Runs a list of trainings and tests in each of torchrun's processes, to pay start-up once."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import torch
from mmengine.dist import get_rank
from support import Crash, Probe, crash_at, step_of

import mmcil


def keep_first_gradients(runner):
    path = Path(runner.work_dir) / f"gradients_{get_rank()}.pt"

    def save(*_):
        if runner.iter == 0:
            torch.save([parameter.grad for parameter in runner.model.parameters()], path)

    runner.optim_wrapper.optimizer.register_step_pre_hook(save)


def fail_in_second_process(runner, batch):
    if (get_rank(), step_of(runner), runner.iter) == (1, 0, 2):
        raise OSError("the disk of process 1 is gone")


def perform(task):
    task = dict(task)
    Probe.calls = {"before_train": keep_first_gradients}
    if task.pop("fail", False):
        Probe.calls = {"before_train_iter": fail_in_second_process}
    if crash := task.pop("crash", None):
        calls, Probe.calls = Probe.calls, crash_at(*crash)
        with suppress(Crash):
            mmcil.train(**task)
            raise AssertionError("the run ended before the crash")
        Probe.calls = calls
    mmcil.train(**task, resume=True)


if __name__ == "__main__":
    for listed in json.loads(Path(sys.argv[1]).read_text()):
        perform({**listed, "launcher": "pytorch"})
