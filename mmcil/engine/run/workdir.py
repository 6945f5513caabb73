"""A run's folder: who may write to it, what it was started with, and which steps are done."""

import fcntl
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mmcil.engine.config.loading import all_datasets, write_config
from mmcil.engine.run.identity import base_identity, differences
from mmcil.engine.run.plan import Plan, StepPlan
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.task.base import Settings
from mmcil.engine.training.carried import read_carried
from mmcil.engine.training.checkpoints import CARRIED, FINAL, read_own_checkpoint, write_checkpoint
from mmcil.errors import InputError
from mmcil.files import (
    FORMAT,
    PARTIAL_SUFFIX,
    PREVIEWS,
    RESULTS,
    RUN_RECORD,
    STEP_RECORD,
    published,
    read_record,
    step_folder,
    write_json,
)
from mmcil.output import Output, check_outside, open_to_append

RUN_CONFIG = "run_config.py"

# A job may come back on a smaller GPU, or on one that cannot compile.
MAY_CHANGE_ON_RESUME = (
    "optim_wrapper.accumulative_counts",
    "speed.compile_losses",
    "speed.compile_network",
)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock, which dies with this process.

    ``lockf``, unlike ``flock``, is not inherited by loader workers that may outlive a kill.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with open_to_append(folder / ".lock") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise InputError(
                f"Another process is working in {folder}. Wait, or choose another --work-dir."
            ) from None
        yield


def holds_work(folder: Path) -> bool:
    """Return whether a run has left results or weights in a folder."""
    return (folder / RESULTS).exists() or any(folder.glob("step_*/**/*.pth"))


def check_free(folder: Path, names: Sequence[str] = ()) -> None:
    """Refuse to start a run that would overwrite the user's own files."""
    with suppress(OSError, InputError):
        read_record(folder / RUN_RECORD)
        return
    if (folder / RUN_RECORD).is_file() and holds_work(folder):
        read_record(folder / RUN_RECORD)  # Raises an error that names the fault.
    steps = [path.name for path in folder.glob("step_*") if path.name[5:].isdecimal()]
    Output(folder, "run", "--work-dir").claim([RUN_CONFIG, RUN_RECORD, RESULTS, *steps, *names])


def data_folders(config: Mapping[str, Any]) -> Iterator[Path]:
    """Yield each data root, or its ``data_prefix`` folders if it is the working directory."""
    for dataset in all_datasets(config):
        shared = config.get("second_data_root" if dataset.get("second_root") else "data_root")
        if root := dataset.get("data_root", shared):
            whole = dataset.get("type") == "FolderDataset" or Path(root).resolve() != Path.cwd()
            inner = [""] if whole else filter(None, (dataset.get("data_prefix") or {}).values())
            yield from (Path(root, own) for own in inner)


def check_apart(plan: Plan) -> None:
    """Refuse a work folder that lies in the data."""
    check_outside(plan.work_dir, "--work-dir", {"the data folder": data_folders(plan.config)})


def check_folder(plan: Plan, resume: bool, last_step: int | None = None) -> bool:
    """Refuse to mix this run with another. Return whether the folder holds work to continue."""
    folder = plan.work_dir
    check_apart(plan)
    check_free(folder)
    if not holds_work(folder):
        return False
    if not resume or not (folder / RUN_RECORD).exists():
        raise InputError(
            f"{folder} already holds a run. Add --resume, or choose another --work-dir."
        )
    recorded = read_record(folder / RUN_RECORD)["steps"]
    # Steps that this call will not run matter only if an earlier call began them.
    partial = last_step is not None and not step_folder(folder, last_step + 1).exists()
    if last_step is not None and partial:
        recorded = recorded[: last_step + 1]
    changes = [
        differences(before, step.identity, MAY_CHANGE_ON_RESUME)
        for before, step in zip(recorded, plan.steps, strict=False)
    ]
    if len(recorded) != len(plan.steps) and not partial:
        changes.insert(0, f"scenario.steps had {len(recorded)} steps, now {len(plan.steps)}")
    if any(changes):
        raise InputError(
            f"Cannot resume {folder}, because its settings changed: {next(filter(None, changes))}. "
            "Restore them, or choose another --work-dir."
        )
    return True


def record_run(plan: Plan) -> None:
    """Write a run's config, and what a resumed run must match."""
    write_config(plan.config, plan.work_dir / RUN_CONFIG)
    identities = [step.identity for step in plan.steps]
    write_json(plan.work_dir / RUN_RECORD, {"format": FORMAT, "steps": identities})


def open_run(plan: Plan, resume: bool, last_step: int | None) -> None:
    """Record a new run's settings, or check them against those of the run to continue."""
    if not check_folder(plan, resume, last_step):
        record_run(plan)
    for leftover in plan.work_dir.glob(f"step_*/**/.*{PARTIAL_SUFFIX}"):
        leftover.unlink()


def finished_entry(step: StepPlan) -> Settings | None:
    """Return a step's results entry if it was trained and scored."""
    record = step.folder / STEP_RECORD
    return read_record(record)["result"] if record.exists() else None


def finish_step(step: StepPlan, entry: Settings, details: Settings) -> None:
    """Mark a step as done, with what another run needs in order to share it."""
    record = {"format": FORMAT, "identity": step.identity, "result": entry, **details}
    write_json(step.folder / STEP_RECORD, record, indent=None)


def _base_folder(base: Path) -> Path:
    if base.name == FINAL:
        return base.parent
    return base if (base / STEP_RECORD).exists() else step_folder(base, 0)


def base_record(base: Path) -> Settings | None:
    """Return the record of a run's step 0, if that is finished."""
    record = _base_folder(base) / STEP_RECORD
    return read_record(record) if record.exists() else None


def check_base(first: StepPlan, base: Path) -> Path:
    """Return the folder of a finished step 0 that may stand for ``first``."""
    source, record = _base_folder(base), base_record(base)
    if record is None:
        raise InputError(f"--base {base} holds no finished step 0. Give an earlier run's folder.")
    theirs = record["identity"]
    if theirs != first.identity and (changed := differences(theirs, base_identity(first.identity))):
        raise InputError(
            f"The base step in {source} does not fit this run: {changed}. "
            "Match those settings, or leave out --base."
        )
    read_own_checkpoint(source / FINAL)
    return source


def adopt_base(first: StepPlan, source: Path) -> None:
    """Copy another run's step 0, so that this run does not depend on the other's folder."""
    # The record goes last: it is what marks the step as done.
    folder, names = first.folder, [FINAL, CONFIG_FILE, PREVIEWS, STEP_RECORD]
    if read_record(source / STEP_RECORD)["identity"] != first.identity:
        # The refinements are still to be done.
        folder, names = [stage for stage in first.stages if not stage.refines][-1].folder, names[:2]
    for name in (name for name in names if name != PREVIEWS or (source / name).exists()):
        with published(folder / name) as partial:
            shutil.copyfile(source / name, partial)


def adopt_given(first: StepPlan, exported: str) -> None:
    """Make an exported model a run's step 0."""
    checkpoint = read_own_checkpoint(exported)
    if carried := read_carried(exported, checkpoint):
        checkpoint[CARRIED] = carried
    checkpoint["meta"].update(step=0, step_sizes=[len(first.step.added)])
    checkpoint["meta"].setdefault("smoke", False)
    write_config(first.evaluation, first.folder / CONFIG_FILE)
    write_checkpoint(first.folder / FINAL, checkpoint)
