"""Hooks that every step runs with."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.dist import all_reduce, broadcast
from mmengine.hooks import Hook, LoggerHook, RuntimeInfoHook
from mmengine.registry import HOOKS
from torch import Tensor

from mmcil import __version__
from mmcil.engine.training.checkpoints import plain_data, unwrapped
from mmcil.errors import Diverged
from mmcil.files import FORMAT


@HOOKS.register_module()
class LossRecordHook(RuntimeInfoHook):
    """Keeps losses on the device until they are logged, and stops on a non-finite one.

    ``RuntimeInfoHook.after_train_iter`` reads every loss at once, which stalls a GPU.
    """

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        loggers = [hook.interval for hook in runner.hooks if isinstance(hook, LoggerHook)]
        self._interval = min(loggers, default=50)
        self._pending: list[Mapping[str, Tensor]] = []

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self._pending.append(outputs)
        if (
            self.every_n_inner_iters(batch_idx, self._interval)
            or self.end_of_epoch(runner.train_dataloader, batch_idx)
            or self.is_last_train_iter(runner)
        ):
            values = self._stack_pending()
            all_reduce(values, "mean")
            for record in self._checked(runner, values):
                super().after_train_iter(runner, batch_idx, outputs=record)
            self._pending.clear()

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        # Ruined weights must not replace the last good checkpoint.
        if getattr(self, "_pending", None):
            self._checked(runner, self._stack_pending())

    def _stack_pending(self) -> Tensor:
        return torch.stack([torch.stack(list(record.values())) for record in self._pending])

    def _checked(self, runner: Any, values: Tensor) -> list[dict[str, float]]:
        records = [dict(zip(self._pending[0], row, strict=True)) for row in values.tolist()]
        for record in records:
            broken = [k for k, value in record.items() if "loss" in k and not math.isfinite(value)]
            if broken:
                names = ", ".join(name for name in broken if name != "loss")
                raise Diverged(
                    f"The loss {names} became {record[broken[-1]]} by iteration {runner.iter + 1} "
                    f"in {runner.work_dir}. Lower the learning rate or that loss's weight, "
                    "or set speed.precision=fp32."
                )
        return records


@HOOKS.register_module()
class StepStateHook(Hook):
    """Stamps checkpoints, reduces them to plain data, and keeps one model across processes.

    Args:
        step: The step's index.
        step_sizes: How many classes each step so far has added.
        smoke: Whether this is a smoke run.
    """

    priority = "LOWEST"

    def __init__(self, step: int, step_sizes: Sequence[int], smoke: bool = False) -> None:
        self.step = step
        self.step_sizes = step_sizes
        self.smoke = smoke
        self._started = time.monotonic()

    def before_run(self, runner: Any) -> None:
        # Runner.test initialises nothing, yet a pass over the data may begin a run.
        if not runner.cfg.get("train_cfg"):
            unwrapped(runner.model).init_weights()

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        unwrapped(runner.model).iteration = runner.iter

    def before_val(self, runner: Any) -> None:
        # Without SyncBN each process has its own statistics; rank 0's are the saved ones.
        for buffer in unwrapped(runner.model).buffers():
            broadcast(buffer)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"].update(
            format=FORMAT,
            mmcil_version=__version__,
            step=self.step,
            step_sizes=self.step_sizes,
            smoke=self.smoke,
            seconds=time.monotonic() - self._started,
        )
        if "message_hub" in checkpoint:
            hub = checkpoint["message_hub"]
            hub["log_scalars"] = {}
            hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        checkpoint.update(plain_data(checkpoint))

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        meta = checkpoint.get("meta", {})
        meta.pop("config", None)  # Runner.resume would execute this text.
        if runner.cfg.get("resume"):
            self._started = time.monotonic() - meta.get("seconds", 0.0)
