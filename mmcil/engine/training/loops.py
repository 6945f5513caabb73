"""Training loops that resume at any iteration, accumulate gradients and stop on a signal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.hooks import CheckpointHook
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop
from torch import Tensor, nn

from mmcil.compat import private
from mmcil.engine.training.distributed import on_any_process
from mmcil.engine.training.sampler import derive_seed
from mmcil.engine.training.signals import stop_requests
from mmcil.errors import Interrupted

Batch = dict[str, Any]
GPU_VOTE_INTERVAL = 5
"""Iterations between checks for a stop signal on several GPUs, since each check synchronises."""


def train_on(runner: Any, batch: Batch) -> dict[str, Tensor]:
    """Make one update from a batch, in as many passes as the optimiser wrapper asks for."""
    passes = runner.optim_wrapper.passes
    size = len(batch["inputs"]) // passes
    logs = []
    for start in range(0, size * passes, size):
        part = {key: values[start : start + size] for key, values in batch.items()}
        logs.append(runner.model.train_step(part, optim_wrapper=runner.optim_wrapper))
    means = {key: torch.stack([log[key].detach() for log in logs]).mean() for key in logs[0]}
    weight = runner.optim_wrapper.weight
    return means if weight == 1 else {key: weight * value for key, value in means.items()}


class _StepLoop:
    """Mixin for the two resumable loops. It needs ``StepSampler`` and ``StepOptimWrapper``."""

    runner: Any
    dataloader: Any
    _iter: int
    _epoch: int

    @contextmanager
    def _running(self) -> Iterator[None]:
        # Seek by index; IterBasedTrainLoop.run would load every batch that it skips.
        self.dataloader.sampler.first_batch = self._iter
        self._batches = iter(self.dataloader)
        self.runner.optim_wrapper.weight = self.dataloader.sampler.weight
        on_gpus = self.runner.distributed and torch.cuda.is_available()
        self._vote_interval = GPU_VOTE_INTERVAL if on_gpus else 1
        try:
            with stop_requests() as self._stop_requested:
                yield
                self._stop_if_requested()
        finally:
            # The workers ignore SIGTERM, so they must be told to leave before Python exits.
            if self.dataloader.num_workers:
                private.stop_workers(self._batches)

    def run_next(self, batch_idx: int) -> None:
        """Train on the next batch, with the hooks around it."""
        runner = self.runner
        batch = next(self._batches)
        # Dropout then depends on the iteration alone, so no generator state needs saving.
        torch.manual_seed(derive_seed(runner.seed, self._iter, runner.rank))
        runner.call_hook("before_train_iter", batch_idx=batch_idx, data_batch=batch)
        outputs = train_on(runner, batch)
        runner.call_hook("after_train_iter", batch_idx=batch_idx, data_batch=batch, outputs=outputs)
        self._iter += 1
        if self._iter % self._vote_interval == 0:
            self._stop_if_requested()

    def _stop_if_requested(self) -> None:
        if not on_any_process(self._stop_requested.is_set()):
            return
        runner = self.runner
        hook = next(hook for hook in runner.hooks if isinstance(hook, CheckpointHook))
        meta = {"epoch": self._epoch, "iter": self._iter}
        runner.save_checkpoint(
            runner.work_dir, "interrupted.pth", meta=meta, backend_args=hook.backend_args
        )
        # No process may exit, and have the launcher kill the rest, before the save is done.
        on_any_process(False)
        raise Interrupted(
            f"Stopped by a signal, and saved at iteration {self._iter} in {runner.work_dir}. "
            "Continue with --resume."
        )


@LOOPS.register_module()
class StepEpochLoop(_StepLoop, EpochBasedTrainLoop):
    """``EpochBasedTrainLoop`` that can also start in the middle of an epoch."""

    def run(self) -> nn.Module:
        with self._running():
            return super().run()

    def run_epoch(self) -> None:
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        length = len(self.dataloader)
        for batch_idx in range(self._iter - self._epoch * length, length):
            self.run_next(batch_idx)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1


@LOOPS.register_module()
class StepIterLoop(_StepLoop, IterBasedTrainLoop):
    """``IterBasedTrainLoop`` that resumes at once."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.dataloader_iterator  # It started before the resumed position was known.

    def run(self) -> nn.Module:
        runner = self.runner
        with self._running():
            runner.call_hook("before_train")
            runner.call_hook("before_train_epoch")
            runner.model.train()
            while self._iter < self._max_iters and not self.stop_training:
                self.run_next(self._iter)
                self._decide_current_val_interval()
                due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
                if runner.val_loop is not None and self._iter >= self.val_begin and due:
                    runner.val_loop.run()
                    runner.model.train()
            runner.call_hook("after_train_epoch")
            runner.call_hook("after_train")
        return runner.model
