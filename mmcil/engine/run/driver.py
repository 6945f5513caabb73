"""Runs a config's steps one after another. Only files pass between them."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import Hook

from mmcil import __version__
from mmcil.engine.config.loading import ConfigSource, load_config, run_name, write_config
from mmcil.engine.config.resolve import Resolver, Stage, open_task
from mmcil.engine.run import workdir
from mmcil.engine.run.curves import send_curves
from mmcil.engine.run.evaluation import score
from mmcil.engine.run.plan import Plan, StepPlan, make_plan
from mmcil.engine.run.preflight import check_parts
from mmcil.engine.run.runners import CONFIG_FILE, stock_runner
from mmcil.engine.task.base import Settings
from mmcil.engine.training.checkpoints import (
    FINAL,
    is_whole,
    newest_whole_checkpoint,
    publish_weights,
    read_own_checkpoint,
    resumable_checkpoints,
)
from mmcil.engine.training.distributed import on_main_process, say, start_processes
from mmcil.engine.training.signals import stopping_at_once
from mmcil.errors import check_count
from mmcil.files import FORMAT, PREVIEWS, RESULTS, json_bytes, step_folder
from mmcil.output import write_run_file
from mmcil.report.formats import as_text
from mmcil.report.means import over_steps
from mmcil.report.table import steps_table
from mmcil.report.write import write_page


def run_stage(stage: Stage, hooks: Sequence[Hook] = ()) -> None:
    """Run or resume a stage, with further hooks that are no part of its config."""
    settings = dict(stage.settings)
    if latest := on_main_process(lambda: newest_whole_checkpoint(stage.folder)):
        settings.update(resume=True, load_from=str(latest))
    with stock_runner(settings) as runner:
        on_main_process(lambda: write_config(stage.settings, stage.folder / CONFIG_FILE))
        for hook in hooks:
            runner.register_hook(hook)
        if stage.kind == "train":
            runner.train()
        else:
            runner.test()
        loader = runner.train_dataloader if stage.kind == "train" else runner.test_dataloader
        final = stage.folder / FINAL
        on_main_process(lambda: publish_weights(runner, final, loader.dataset.metainfo))


def _run_step(step: StepPlan, keep_checkpoints: bool, hooks: Sequence[Hook]) -> Settings:
    whole = on_main_process(lambda: [is_whole(stage.folder / FINAL) for stage in step.stages])
    done = max((position for position, exists in enumerate(whole, 1) if exists), default=0)
    for stage in step.stages[done:]:
        run_stage(stage, hooks)
    # Each checkpoint carries its stage's clock, so time before a resume counts too.
    written = [s for i, s in enumerate(step.stages) if whole[i] or i >= done]
    seconds = sum(read_own_checkpoint(s.folder / FINAL)["meta"]["seconds"] for s in written)
    started = time.monotonic()
    path = step.folder / PREVIEWS
    previous = step_folder(step.folder.parent, step.step.index - 1) / PREVIEWS
    previews = dict(type="StepPreviewHook", path=str(path), previous=str(previous))
    main = {**step.evaluation, "custom_hooks": [*step.evaluation["custom_hooks"], previews]}
    scores, details = score({**step.evaluations, "": main}, hooks)
    entry = {
        "step": step.step.index,
        "new_classes": step.step.named(step.step.added),
        "train_images": step.train_images,
        "val_images": step.val_images,
        "seconds": round(seconds + time.monotonic() - started, 1),
        **step.facts,
        **step.hardware,
        **scores,
    }
    on_main_process(lambda: workdir.finish_step(step, entry, details))
    if is_main_process() and not keep_checkpoints:
        for stage in step.stages:
            for path in resumable_checkpoints(stage.folder):
                path.unlink()
    return entry


def run_steps(plan: Plan, last_step: int | None = None, hooks: Sequence[Hook] = ()) -> Settings:
    """Run the steps that an opened folder lacks, and return the results."""
    checkpoint_hook = (plan.config.get("default_hooks") or {}).get("checkpoint") or {}
    results: Settings = {
        "format": FORMAT,
        "mmcil_version": __version__,
        "protocol": plan.protocol,
        "planned_steps": len(plan.steps),
        "steps": [],
    }
    finished = on_main_process(lambda: [workdir.finished_entry(step) for step in plan.steps])
    for step, entry in zip(plan.steps, finished, strict=True):
        if entry is None:
            if last_step is not None and step.step.index > last_step:
                break
            say(f"\nStep {step.step.index} (the last is {len(plan.steps) - 1}) in {step.folder}")
            entry = _run_step(step, "max_keep_ckpts" in checkpoint_hook, hooks)
            finished[step.step.index] = entry
        results["steps"].append(entry)
        if "avg" in entry["metrics"]:
            entry["metrics"]["avg_s"] = over_steps(results["steps"], "all")
        # The hardware of the latest step, which need not be this machine's.
        results["protocol"] = {**plan.protocol, **{key: entry[key] for key in step.hardware}}
        if not any(finished[step.step.index + 1 :]):
            on_main_process(lambda: write_run_file(plan.work_dir / RESULTS, json_bytes(results)))
    on_main_process(lambda: send_curves(results, plan.steps[0].evaluation, plan.work_dir))
    return results


def train(
    config: ConfigSource,
    work_dir: str | Path | None = None,
    *,
    data_root: str | Path | None = None,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
    resume: bool = False,
    base: str | Path | None = None,
    last_step: int | None = None,
    smoke: bool = False,
    dry_run: bool = False,
    launcher: str = "none",
) -> Settings:
    """Train and score every step of a config, and return the contents of ``results.json``.

    Args:
        config: A file, a shipped name such as ``mib/voc_15-5``, or a ``Config``.
        work_dir: The run's folder. By default ``work_dirs/<method>/<config name>``.
        data_root: The data set's folder.
        seed: Overrides ``randomness.seed``.
        options: Config values by dotted key.
        resume: Continue the run in ``work_dir``, if there is one.
        base: An earlier run's folder, whose step 0 is used instead of training one.
        last_step: Stop after this step.
        smoke: Run a few iterations on a few images, from random weights.
        dry_run: Check everything and print the steps, but train and write nothing.
        launcher: ``none``, ``pytorch`` or ``slurm``.
    """
    cfg = load_config(config, options, data_root=data_root, seed=seed)
    check_count("--last-step", last_step or 0, least=0)
    cfg.smoke = smoke or cfg.get("smoke", False)
    launcher = cfg.get("launcher", "none") if launcher == "none" else launcher
    start_processes(launcher, (cfg.get("env_cfg") or {}).get("dist_cfg", {}))
    default_folder = Path("work_dirs", run_name(cfg) + ("_smoke" if cfg.smoke else ""))
    folder = Path(work_dir or cfg.get("work_dir") or default_folder).expanduser()
    task = open_task(cfg.to_dict())

    def checked_plan() -> tuple[Plan, Path | None]:
        done = workdir.base_record(folder if base is None else Path(base))
        plan = make_plan(Resolver(cfg, folder, task), finished_base=done)
        workdir.check_apart(plan)
        check_parts([step.stages for step in plan.steps])
        return plan, None if base is None else workdir.check_base(plan.steps[0], Path(base))

    plan, base_step = on_main_process(checked_plan)
    say(plan.describe())
    if dry_run:
        return {"format": FORMAT, "protocol": plan.protocol, "steps": []}

    with stopping_at_once(), ExitStack() as held:

        def take_folder() -> None:
            held.enter_context(workdir.locked(plan.work_dir))
            workdir.open_run(plan, resume or cfg.get("resume", False), last_step)
            if base_step is not None and workdir.finished_entry(plan.steps[0]) is None:
                workdir.adopt_base(plan.steps[0], base_step)
            if plan.steps[0].step.given and workdir.finished_entry(plan.steps[0]) is None:
                workdir.adopt_given(plan.steps[0], cfg.load_from)

        on_main_process(take_folder)
        results = run_steps(plan, last_step)
        page = on_main_process(lambda: write_page(plan.work_dir, plan.work_dir))
    say(f"\n{as_text(steps_table(results))}\nResults: {plan.work_dir / RESULTS}\nReport: {page}")
    return results
