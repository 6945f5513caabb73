"""Times the real training iteration of a config's last step."""

import resource
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import torch
from mmengine import Config
from mmengine.hooks import Hook

from mmcil.data.embeddings import RANDOM
from mmcil.engine.config import stock
from mmcil.engine.config.loading import ConfigSource, load_config
from mmcil.engine.config.resolve import Resolver, Stage, open_task
from mmcil.engine.run.plan import make_plan, training_dataset
from mmcil.engine.run.runners import stock_runner
from mmcil.engine.speed.options import Speed
from mmcil.engine.training.checkpoints import FINAL, publish_weights
from mmcil.errors import check_count

WARM_UP = 2


class _TimeUp(Exception):
    pass


class _Stopwatch(Hook):
    """Times whole iterations, loading included, and leaves the loop when it has enough."""

    priority = "LOWEST"

    def __init__(self, iterations: int) -> None:
        self.iterations = iterations
        self.times: list[float] = []

    def _tick(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())
        if len(self.times) > self.iterations:
            raise _TimeUp

    def before_train(self, runner: Any) -> None:
        self._tick()

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self._tick()


def _run_briefly(stage: Stage, iterations: int, images: int) -> list[float]:
    """Run a stage for some iterations, publish its weights, and return the time of each."""
    settings: dict[str, Any] = {**stage.settings, "log_level": "ERROR", "load_from": None}
    stock.clear_pretrained(settings["model"])
    settings["default_hooks"] = {**settings["default_hooks"], "checkpoint": None}
    training_dataset(stage)["limit"] = images  # So that a pass over them is brief too.
    stopwatch = _Stopwatch(iterations)
    with stock_runner(settings) as runner:
        if stage.kind == "train":
            runner.register_hook(stopwatch)
            runner.train_loop.val_begin = sys.maxsize
            with suppress(_TimeUp):
                runner.train()
        else:
            runner.test()
        publish_weights(runner, stage.folder / FINAL, {})
    return [end - start for start, end in zip(stopwatch.times, stopwatch.times[1:], strict=False)]


def _use_generated_images(cfg: Config, folder: Path) -> None:
    print(f"{cfg.data_root} does not exist, so the images are generated.")
    settings = cfg.to_dict()
    task = open_task(settings)
    for loader in ("train_dataloader", "val_dataloader"):
        cfg[loader].dataset = task.stand_in(settings[loader]["dataset"], folder / loader)
    cfg.scenario.update(setting="overlapped", index_files=None, annotations=None)
    if cfg.get("embeddings") and not Path(cfg.embeddings).exists():
        cfg.embeddings = RANDOM


def _peak_memory_mb() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**20
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def benchmark(
    config: ConfigSource,
    *,
    data_root: str | Path | None = None,
    batch: int | None = None,
    iterations: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Return the median ``seconds_per_iteration`` after a warm-up, and ``peak_memory_mb``.

    Memory is what torch allocated on a GPU, or the process's peak resident size on a CPU.

    Args:
        config: A file, a shipped name or a ``Config``.
        data_root: The data set's folder. If it is not given and the config's does not exist,
            images are generated.
        batch: Images per iteration. By default the config's total batch.
        iterations: How many to time. By default 20 on a GPU and 3 on a CPU.
        options: Config values by dotted key.
    """
    cfg = load_config(config, options, data_root=data_root)
    iterations = (20 if torch.cuda.is_available() else 3) if iterations is None else iterations
    check_count("--iterations", iterations)
    if batch is not None:
        check_count("--batch", batch)
        key = "train_dataloader.batch_size"
        cfg.merge_from_dict({key: batch, f"later_steps.{key}": batch})
    with tempfile.TemporaryDirectory() as scratch:
        absent = data_root is None and cfg.get("data_root") and not Path(cfg.data_root).exists()
        if absent:
            _use_generated_images(cfg, Path(scratch))
        resolver = Resolver(cfg, Path(scratch))
        plan = make_plan(resolver, may_repeat=True)
        stages = [stage for step in plan.steps for stage in step.stages]
        timed = [stage for stage in stages if stage.kind == "train"][-1]
        if absent:  # The real data set would make the step long enough to compile.
            unsettled = resolver.stages(len(plan.steps) - 1)
            speed = next(s for s in unsettled if s.name == timed.name).settings["model"]["speed"]
            timed.settings["model"]["speed"] = asdict(Speed(**speed).chosen(sys.maxsize))
        images = (WARM_UP + iterations) * timed.settings["train_dataloader"]["batch_size"]
        # The earlier stages train nothing; they leave the teacher and the method's state.
        for stage in stages[: stages.index(timed)]:
            _run_briefly(stage, 0, images)
        times = _run_briefly(timed, WARM_UP + iterations, images)
    last = plan.steps[-1]
    print(
        f"Step {last.step.index}: {len(last.step.outputs)} classes, "
        f"batch {last.hardware['effective_batch']}, {last.hardware['precision']}"
    )
    return {
        "seconds_per_iteration": round(median(times[WARM_UP:] or times), 4),
        "peak_memory_mb": round(_peak_memory_mb(), 1),
    }
