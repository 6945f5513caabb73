"""Scores a step's weights. Training and ``mmcil test`` share this path."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.hooks import Hook

from mmcil.compat import read_checkpoint
from mmcil.engine.config.loading import ConfigSource, load_config
from mmcil.engine.config.resolve import Resolver, open_task
from mmcil.engine.run.plan import scoring_protocol
from mmcil.engine.run.runners import CONFIG_FILE, stock_runner
from mmcil.engine.run.workdir import RUN_CONFIG, data_folders
from mmcil.engine.task.base import Settings
from mmcil.engine.training.checkpoints import (
    check_fit,
    read_own_checkpoint,
    take_method_state,
    unwrapped,
    write_checkpoint,
)
from mmcil.engine.training.distributed import on_main_process, say, start_processes
from mmcil.errors import InputError
from mmcil.files import FORMAT, json_bytes
from mmcil.output import Output, check_outside
from mmcil.report.formats import as_text
from mmcil.report.table import MEANS, steps_table

SCORES = "scores.json"
STOCK_NAMES = ("mIoU", "mAP")
"""Other names for ``all``, which only serve stock hooks."""


def _score(settings: Settings, hooks: Sequence[Hook]) -> tuple[Settings, Settings]:
    with stock_runner(settings) as runner:
        weights = read_own_checkpoint(settings["load_from"])["state_dict"]
        take_method_state(weights)
        remedy = "Use the config that trained it, such as run_config.py in its run's folder."
        check_fit(unwrapped(runner.model), weights, settings["load_from"], remedy)
        del weights
        for hook in hooks:
            runner.register_hook(hook)
        measured = runner.test()
        details = runner.test_evaluator.metrics[0].details
    extras = {key: float(value) for key, value in measured.items() if key not in STOCK_NAMES}
    metrics = {key: measured.get(key) for key in MEANS}
    metrics.update({key: value if value == value else None for key, value in extras.items()})
    return {"metrics": metrics, "per_class": details.pop("per_class")}, details


def score(
    evaluations: Mapping[str, Settings], hooks: Sequence[Hook] = ()
) -> tuple[Settings, Settings]:
    """Run a step's evaluations. Return the scores for the results, and the bulky details."""
    scores: Settings = {"metrics": {}}
    details = {}
    for prefix, settings in evaluations.items():
        own, own_details = _score(settings, hooks)
        scores["metrics"].update({prefix + key: value for key, value in own["metrics"].items()})
        scores[f"{prefix}per_class"] = own["per_class"]
        details.update({prefix + key: value for key, value in own_details.items()})
    return scores, details


def _converted_checkpoint(cfg: Config, checkpoint: Path, scratch: Path) -> Path:
    """Return the checkpoint, or a translated copy if a method's authors' code wrote it."""
    task = open_task(cfg.to_dict())
    if not (translated := task.translate(read_checkpoint(checkpoint), str(checkpoint))):
        return checkpoint
    (weights, outputs), resolver = translated, Resolver(cfg, scratch, task)
    if isinstance(outputs, int):
        steps = [step for step in resolver.steps if len(step.outputs) == outputs]
        fits = bool(steps)
    else:
        steps = resolver.steps[: len(outputs)]
        fits = [len(step.outputs) for step in steps] == [*accumulate(outputs)]
    if not fits:
        raise InputError(
            f"{checkpoint} has classifiers of {outputs} outputs, which are not this scenario's "
            "steps. Set scenario.task to the one that it was trained on."
        )
    index, described = steps[-1].index, dict(classes=steps[-1].names)
    meta = dict(format=FORMAT, step=index, step_sizes=resolver.step_sizes(index), smoke=False)
    copy = scratch / checkpoint.name
    write_checkpoint(copy, dict(meta=dict(meta, dataset_meta=described), state_dict=weights))
    return copy


def _run_config(config: ConfigSource) -> ConfigSource:
    """Return the run's config if given the saved config of one of its steps or stages."""
    if isinstance(config, Config) or Path(config).name != CONFIG_FILE:
        return config
    for step in Path(config).expanduser().resolve().parents[:2]:
        if step.name.startswith("step_") and (found := step.parent / RUN_CONFIG).is_file():
            say(f"Note: {config} derives from {found}, which is used in its place.")
            return found
    return config


def evaluate(
    config: ConfigSource,
    checkpoint: str | Path,
    *,
    data_root: str | Path | None = None,
    work_dir: str | Path | None = None,
    out: str | Path | None = None,
    show_dir: str | Path | None = None,
    tta: bool = False,
    launcher: str = "none",
    options: Mapping[str, Any] | None = None,
) -> Settings:
    """Score a checkpoint of any step, and return results in the form of ``results.json``.

    Args:
        config: The run's config: a file, a shipped name or a ``Config``. A step's saved
            ``config.py`` stands for its run's.
        checkpoint: A checkpoint of that run, or one that MMA's or the MiB family's code wrote.
            It says which step it belongs to.
        data_root: The data set's folder.
        work_dir: Where to keep the log. By default it is discarded.
        out: A JSON file for the results, or a folder to hold ``scores.json``.
        show_dir: A folder for pictures of image, truth and prediction.
        tta: Average over the config's ``tta_pipeline``.
        launcher: ``none``, ``pytorch`` or ``slurm``.
        options: Config values by dotted key.
    """
    cfg = load_config(_run_config(config), options, data_root=data_root)
    start_processes(launcher, (cfg.get("env_cfg") or {}).get("dist_cfg", {}))
    inputs = {"the data folder": [*data_folders(cfg.to_dict())]}
    for option, path in (("--out", out), ("--show-dir", show_dir), ("--work-dir", work_dir)):
        if path is not None:
            check_outside(path, option, inputs)
    if out is not None:
        is_folder = Path(out).expanduser().is_dir() or not Path(out).suffix
        out = Path(out, SCORES) if is_folder else out
        (written := Output(Path(out).parent, "test")).claim([Path(out).name])
    if show_dir is not None:
        shown = Output(show_dir, "pictures", "--show-dir")
        on_main_process(lambda: shown.claim(shown.earlier()))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(work_dir or scratch) / "test"
        weights = _converted_checkpoint(cfg, Path(checkpoint), Path(scratch))
        meta = read_own_checkpoint(weights)["meta"]
        cfg.smoke = meta["smoke"]
        resolver = Resolver(cfg, folder)
        learned = list(meta["dataset_meta"]["classes"])
        step = resolver.steps[min(meta["step"], len(resolver.steps) - 1)]
        if (step.names, resolver.step_sizes(step.index)) != (learned, meta["step_sizes"]):
            raise InputError(
                f"{checkpoint} learned {', '.join(learned)} in steps of {meta['step_sizes']}. "
                f"Those are not the classes of step {meta['step']} in this scenario. "
                "Use the config that trained it."
            )
        pictures = None if show_dir is None else Path(scratch, "pictures")
        evaluations = resolver.evaluations(
            step.index, weights, folder, use_test_set=True, tta=tta, show_dir=pictures
        )
        settings = evaluations[""]
        dataset = settings["test_dataloader"]["dataset"]
        images, _ = on_main_process(lambda: resolver.task.images(dataset))
        if not images.count:
            raise InputError("No test image shows a class of this step. Check the data folder.")
        scores, _ = score(evaluations)
        if show_dir is not None:
            on_main_process(shown.clear)
            for picture in Path(scratch).glob("pictures/*"):
                shown.write(picture.name, picture.read_bytes())
    entry = {"step": step.index, "new_classes": step.named(step.added), "val_images": images.count}
    protocol = scoring_protocol(resolver, settings)
    results = {"format": FORMAT, "protocol": protocol, "steps": [{**entry, **scores}]}
    if out is not None:
        on_main_process(lambda: written.write(Path(out).name, json_bytes(results)))
    say(as_text(steps_table(results)))
    return results
