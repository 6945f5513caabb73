"""Adds a folder's classes to a trained stock model."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from mmcil.compat import read_checkpoint
from mmcil.deploy.export import EXPORT_FILES, export, export_output
from mmcil.deploy.extending.extension import Extension
from mmcil.deploy.extending.inputs import Inputs
from mmcil.deploy.extending.journal import PREPARED
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.extending.recipes import default_recipe
from mmcil.deploy.extending.run_config import GIVEN
from mmcil.deploy.extending.verdict import objections
from mmcil.deploy.loading import open_folder, open_model
from mmcil.deploy.pretrained import WEIGHTS_FILE
from mmcil.engine.config.loading import ConfigSource
from mmcil.engine.run import workdir
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.task.base import Settings
from mmcil.engine.training.carried import fingerprint
from mmcil.engine.training.distributed import on_main_process, say, start_processes
from mmcil.engine.training.signals import stopping_at_once
from mmcil.errors import Diverged, InputError, Rejected
from mmcil.files import FORMAT, RESULTS, RUN_RECORD, digest, json_bytes
from mmcil.output import Output, check_outside, write_run_file
from mmcil.report.verdict import SUMMARY, describe
from mmcil.report.write import write_page

EXPORT = "export"
INPUTS = "inputs"
Folders = str | Path | Sequence[str | Path] | None


def _listed(folders: Folders) -> list[str | Path]:
    return [folders] if isinstance(folders, (str, Path)) else list(folders or ())


def _check_work_dir(work_dir: Path, inputs: Mapping[str, Folders], resume: bool) -> None:
    given = {name: _listed(paths) for name, paths in inputs.items()}
    check_outside(work_dir, "--work-dir", given)
    written = [work_dir / folder for folder in (GIVEN, PREPARED, EXPORT, "step_0", "step_1")]
    for name, paths in given.items():
        for path in paths:
            if any(map(Path(path).expanduser().resolve().is_relative_to, written)):
                raise InputError(
                    f"--work-dir {work_dir} would write into {name} {path}. Choose another."
                )
    begun = (work_dir / PREPARED / f"{INPUTS}.json").exists() or (work_dir / RUN_RECORD).exists()
    if (begun or workdir.holds_work(work_dir)) and not resume:
        raise InputError(f"{work_dir} already holds a run. Add --resume, or choose another.")
    if not begun:
        workdir.check_free(work_dir, [GIVEN, SUMMARY, f"{PREPARED}/{INPUTS}.json"])
        if any((work_dir / PREPARED).glob("[!.]*")):
            raise InputError(f"{work_dir / PREPARED} is in the way. Choose another --work-dir.")
    if not (work_dir / RESULTS).exists():
        Output(work_dir, "export", "--work-dir").claim(f"{EXPORT}/{n}" for n in EXPORT_FILES)


def _claim(extension: Extension) -> None:
    """Record a new run's inputs, or check that a resumed run has the same ones."""
    identity = on_main_process(extension.inputs.identity) | {
        "--method": extension.method,
        "--cfg-options": digest(repr(sorted(extension.options.items()))),
        "--seed": extension.checked.randomness.seed,
    }
    recorded = extension.journal.entry(INPUTS, lambda: identity)
    if changed := [name for name in identity if recorded.get(name) != identity[name]]:
        raise InputError(
            f"Cannot resume {extension.work_dir}, because {' and '.join(changed)} changed. "
            "Restore that, or choose another --work-dir."
        )
    given = extension.work_dir / GIVEN
    if not on_main_process((given / CONFIG_FILE).exists):
        on_main_process(lambda: extension.inputs.trained.write(Output(given, "run", "--work-dir")))


def _verdict(extension: Extension, max_drop: float | None) -> Settings:
    """Train, and return the contents of ``extension.json``."""
    smoke_run = bool(extension.checked.get("smoke"))
    verdict: Settings = {
        "format": FORMAT,
        "method": extension.checked.method.get("name"),
        "smoke": smoke_run or extension.checked.scenario.from_smoke,
        "notes": [],
    }
    try:
        extension.train()
    except Diverged as error:
        return {**verdict, "exported": False, "reasons": [str(error)]}
    extended = open_folder(extension.work_dir)
    if not all(tensor.isfinite().all() for tensor in extended.weights.values()):
        return {**verdict, "exported": False, "reasons": ["Its weights are not all finite."]}
    verdict.update(extension.judge(extended))
    reasons = [] if smoke_run else objections(verdict, max_drop)
    return {**verdict, "exported": not reasons, "reasons": reasons}


def _is_exported(work_dir: Path) -> bool:
    """Return whether the export is up to date. If so it is kept, as the user may have edited it."""
    weights = work_dir / EXPORT / WEIGHTS_FILE
    if not weights.is_file() or not weights.with_name(CONFIG_FILE).is_file():
        return False
    theirs = read_checkpoint(weights).get("state_dict", {})
    return fingerprint(theirs) == open_folder(work_dir).fingerprint()


def _publish(verdict: Settings, work_dir: Path) -> None:
    write_run_file(work_dir / SUMMARY, json_bytes(verdict))
    if (work_dir / RESULTS).exists():
        print(f"Report: {write_page(work_dir, work_dir)}")
    if not verdict["exported"]:  # An earlier call, with a wider --max-drop, may have exported it.
        export_output(work_dir, work_dir / EXPORT).clear()
    elif not _is_exported(work_dir):
        export(work_dir, work_dir / EXPORT)


def extend(
    config: ConfigSource,
    checkpoint: str | Path,
    folder: str | Path,
    work_dir: str | Path,
    *,
    unlabelled: Folders = None,
    old: Folders = None,
    method: str | None = None,
    val: str | Path | None = None,
    max_drop: float | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int | None = None,
    resume: bool = False,
    launcher: str = "none",
) -> Settings:
    """Teach a model a folder's classes, write ``export/``, and return ``extension.json``.

    Args:
        config: The stock mmseg or mmdet config that trained the model, or an export's.
        checkpoint: The model's weights.
        folder: Images labelled for new or known classes, in any format that ``mmcil check`` reads.
        work_dir: The run's folder.
        unlabelled: One or more folders of unlabelled images from the model's domain.
        old: One or more folders that label the old classes.
        method: A recipe's name or file. By default it follows from the kind of labels.
        val: A folder that labels the old classes too, to score them before and after.
        max_drop: The most points that any measured old class may lose.
        options: Values of the run's config by dotted key, such as ``train_cfg.max_iters``.
        seed: Overrides ``randomness.seed``.
        resume: Continue the run in ``work_dir``, if there is one.
        launcher: ``none``, ``pytorch`` or ``slurm``.

    Raises:
        Rejected: If the model is not fit to export. The work folder keeps it, and the verdict.
    """
    if max_drop is not None and not max_drop >= 0:
        raise InputError(f"--max-drop is {max_drop}. Give points of score, such as 5.")
    start_processes(launcher, {"backend": "nccl"})
    work_dir = Path(work_dir).expanduser().resolve()
    paths: dict[str, Folders] = {"the data folder": folder, "the checkpoint": checkpoint}
    paths.update({"--val": val, "--old": old, "--unlabelled": unlabelled})
    on_main_process(lambda: _check_work_dir(work_dir, paths, resume))
    trained = open_model(config, checkpoint)
    inputs = on_main_process(
        lambda: Inputs.read(trained, folder, _listed(old), _listed(unlabelled), val)
    )
    extension = Extension(inputs, method or default_recipe(inputs), options or {}, seed, work_dir)
    say("\n".join([*(f"Note: {note}" for note in inputs.notes), extension.describe()]))
    with stopping_at_once(), ExitStack() as held:
        on_main_process(lambda: held.enter_context(workdir.locked(work_dir)))
        # Another process may have used the folder while the inputs were read.
        on_main_process(lambda: _check_work_dir(work_dir, paths, resume))
        _claim(extension)
        with closing(Progress()) as progress:
            extension.start(progress)
            verdict = _verdict(extension, max_drop)
        say(f"\n{describe(verdict)}\n")
        on_main_process(lambda: _publish(verdict, work_dir))
    if not verdict["exported"]:
        raise Rejected(
            f"Not exported. {' '.join(verdict['reasons'])} The work is kept in {work_dir}."
        )
    return verdict
