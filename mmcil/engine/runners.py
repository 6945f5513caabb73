"""Builds one stock Runner per stage, and lets go of it afterwards."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import count
from pathlib import Path

import torch
from mmengine import Config
from mmengine.logging import MessageHub, MMLogger
from mmengine.runner import Runner
from mmengine.visualization import Visualizer

from mmcil.engine.task import Settings

CONFIG_FILE = "config.py"

_serial = count()


@contextmanager
def stock_runner(settings: Settings) -> Iterator[Runner]:
    """Yield a fresh Runner whose start-up report goes to its log file only."""
    # Loggers, message hubs and visualisers are cached by this name plus a time in whole seconds.
    name = f"{Path(settings['work_dir']).name}_{next(_serial)}"
    # The Runner prints its config several times and with each checkpoint; formatting is slow.
    cfg = Config({**settings, "experiment_name": name}, format_python_code=False)
    object.__setattr__(cfg, "_filename", str(Path(settings["work_dir"]) / CONFIG_FILE))
    with redirect_stdout(io.StringIO()) as hidden:
        runner = Runner.from_cfg(cfg)
    handlers = runner.logger.handlers
    for handler in handlers:
        if getattr(handler, "stream", None) is hidden:
            handler.setStream(sys.stdout)
    try:
        yield runner
    finally:
        for handler in handlers:
            handler.close()
        for cache in (MMLogger, MessageHub, Visualizer, type(runner.visualizer)):
            cache._instance_dict.pop(runner.experiment_name, None)
        # The Runner, its loops and its hooks refer to each other, and hold GPU memory.
        vars(runner).clear()
        gc.collect()
        if "torch._dynamo" in sys.modules:
            torch.compiler.reset()  # Each step's shapes would count towards the recompile limit.
        torch.cuda.empty_cache()
