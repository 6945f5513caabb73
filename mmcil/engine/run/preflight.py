"""Builds each step's parts once, so that a bad key fails now and not hours into the run."""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine import ConfigDict, Registry
from mmengine.optim import build_optim_wrapper
from mmengine.registry import HOOKS, MODELS, PARAM_SCHEDULERS

from mmcil.engine.config import stock
from mmcil.engine.config.method import part_class
from mmcil.engine.config.resolve import Stage
from mmcil.engine.methods.importance import ImportanceHook
from mmcil.errors import InputError, blame


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _check_weights_exist(stage: Stage) -> None:
    names = stock.pretrained_weights(stage.settings["model"])
    for name in names + stock.as_list(stage.settings.get("load_from")):
        if "://" not in name and not Path(name).expanduser().is_file():
            raise InputError(
                f"The weights file {name} does not exist. "
                "Correct model.backbone.init_cfg.checkpoint or load_from."
            )


def _may_read_weights(part: Any, registry: Registry) -> bool:
    """Return whether a user's part is given a checkpoint that an earlier stage has yet to write."""
    for own in stock.nested_dicts(part):
        paths = filter(None, map(own.get, ("previous_checkpoint", "start_from")))
        absent = not all(Path(path).exists() for path in paths)
        if absent and not part_class(own, registry, "part").__module__.startswith("mmcil."):
            return True
    return False


def _build_parts(stage: Stage, where: str, gathered: set[str]) -> None:
    settings = ConfigDict(copy.deepcopy(stage.settings))
    for hook in (x for x in settings.custom_hooks if not _may_read_weights(x, HOOKS)):
        hook.pop("priority", None)
        with blame(f"the hook {hook.get('type')}{where}"):
            built = HOOKS.build(hook)
        if isinstance(built, ImportanceHook):
            if built.previous_checkpoint is None:
                gathered.add(built.name)
            elif built.name not in gathered:
                raise InputError(
                    f"{hook.type} needs importance weights from step 0, which gathers none. "
                    "List it in method.first_step.hooks too."
                )
    if _may_read_weights(settings.model, MODELS):
        return
    with blame(f"model{where}"):
        model = MODELS.build(settings.model)
    if stage.kind != "train":
        return
    model.check_batch(stock.batch_sizes(stage.settings)["norm_batch"])
    with blame(f"optim_wrapper{where}"):
        wrapper = build_optim_wrapper(model, settings.optim_wrapper)
    for scheduler in stock.as_list(settings.get("param_scheduler")):
        by_epoch = scheduler.get("by_epoch", True) and not scheduler.get("convert_to_iter_based")
        if by_epoch and settings.train_cfg.type == stock.ITERATION_LOOP:
            raise InputError(
                "param_scheduler counts epochs, but train_cfg counts iterations, so it would "
                "never act. Set its by_epoch=False."
            )
        # The Runner supplies the true length.
        lengths = dict(end=scheduler.get("begin", 0) + 2, epoch_length=2)
        with blame(f"param_scheduler{where}"):
            PARAM_SCHEDULERS.build(scheduler, default_args=dict(optimizer=wrapper, **lengths))


def check_parts(steps: Sequence[Sequence[Stage]]) -> None:
    """Build the first two steps; later ones differ from the second only in their classes."""
    gathered: set[str] = set()
    with _quiet():
        for index, stages in enumerate(steps[:2]):
            for stage in stages:
                _check_weights_exist(stage)
                _build_parts(stage, f" of step {index}", gathered)
