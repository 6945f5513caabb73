"""Builds one stock Runner per stage, and lets go of it afterwards."""

import gc
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import count
from pathlib import Path

import torch
from mmengine import Config
from mmengine.runner import Runner

from mmcil.compat import private
from mmcil.engine.config.stock import with_own_share
from mmcil.engine.speed.options import keep_freed_memory
from mmcil.engine.task.base import Settings
from mmcil.functional.compiling import LOG
from mmcil.functional.pixels.driver import loss_compiler

CONFIG_FILE = "config.py"

# Stock messages that would bury the progress lines. The log file keeps them.
ROUTINE = re.compile(
    r"Exp name|paramwise_options|.* is skipped since its requires_grad"
    r"|.*(FileClient|HardDiskBackend)"
    r"|Checkpoints will be|Saving checkpoint|Load checkpoint from|load model from"
)

_serial = count()


@contextmanager
def stock_runner(settings: Settings) -> Iterator[Runner]:
    """Yield a fresh Runner whose start-up report goes to its log file only."""
    if settings["model"].get("speed", {}).get("keep_freed_memory"):
        keep_freed_memory()
    # Loggers, message hubs and visualisers are cached by this name plus a time in whole seconds.
    name = f"{Path(settings['work_dir']).name}_{next(_serial)}"
    # The Runner prints its config several times and with each checkpoint; formatting is slow.
    cfg = Config({**with_own_share(settings), "experiment_name": name}, format_python_code=False)
    private.name_config(cfg, str(Path(settings["work_dir"]) / CONFIG_FILE))
    tuned = torch.backends.cudnn.benchmark
    with redirect_stdout(io.StringIO()) as hidden:
        runner = Runner.from_cfg(cfg)
    handlers = runner.logger.handlers
    for handler in handlers:
        if getattr(handler, "stream", None) is hidden:
            handler.setStream(sys.stdout)
            handler.addFilter(lambda record: not ROUTINE.match(str(record.msg)))
        LOG.addHandler(handler)
    try:
        yield runner
    finally:
        for handler in handlers:
            LOG.removeHandler(handler)
            handler.close()
        private.forget_runner(runner)
        # The Runner, its loops and its hooks refer to each other, and hold GPU memory.
        vars(runner).clear()
        gc.collect()
        if "torch._dynamo" in sys.modules:
            torch.compiler.reset()  # Each step's shapes would count towards the recompile limit.
        loss_compiler.cache_clear()
        torch.backends.cudnn.benchmark = tuned
        torch.cuda.empty_cache()
