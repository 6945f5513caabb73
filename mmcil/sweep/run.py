"""The sweep as a whole: plan, tune, train, summarise."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmcil.engine.config.loading import ConfigSource, load_config
from mmcil.engine.run.workdir import data_folders, locked
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError, TrainingError, check_count
from mmcil.files import FORMAT, RESULTS, json_bytes, read_record
from mmcil.output import Output, check_outside
from mmcil.report.formats import as_text
from mmcil.report.runs import SWEEP_INTERNALS
from mmcil.report.table import runs_table
from mmcil.report.write import write_page
from mmcil.sweep import tuning
from mmcil.sweep.executors import Executor, LocalExecutor, SlurmExecutor
from mmcil.sweep.grid import Options, Run, expand
from mmcil.sweep.jobs import Job, plan_jobs
from mmcil.sweep.schedule import describe, run_jobs

BASES, TUNING = SWEEP_INTERNALS


def _raise_failures(failures: Mapping[Job, str], jobs: Sequence[Job]) -> None:
    lines = [f"  {job.name}: {failures[job]}" for job in jobs if job in failures]
    if lines:
        heading = f"{len(lines)} of {len(jobs)} runs failed. The same command retries them."
        raise TrainingError("\n".join([heading, *lines]))


def _tuned(runs: list[Run], tune: Options, folder: Path, executor: Executor | None) -> list[Run]:
    """Give each run its chosen weight. Without an executor, only list the trials."""
    key, weights = tuning.parse(tune)
    # The runs of one row differ only by seed or order, and must share a weight to be averaged.
    first_of_row = {run.row: run for run in reversed(runs)}
    trials = {row: tuning.trials(run, key, weights) for row, run in first_of_row.items()}
    flat = [trial for by_weight in trials.values() for trial in by_weight.values()]
    jobs = plan_jobs(flat, folder / TUNING, folder / BASES, tuning.TUNED_STEP)
    if any(job.last_step < tuning.TUNED_STEP for job in jobs):
        raise InputError("--tune needs configs with at least two steps.")
    print(f"Tuning: {describe(jobs)}", flush=True)
    if executor is None:
        return runs
    _raise_failures(run_jobs(jobs, executor), jobs)
    steps = {job.name: read_record(job.folder / RESULTS)["steps"] for job in jobs}
    record: dict[str, Any] = {}
    for row, by_weight in trials.items():
        new = {w: steps[t.name][tuning.TUNED_STEP]["metrics"]["new"] for w, t in by_weight.items()}
        scores = {weight: new[weight] for weight in weights}
        chosen = tuning.choose(new[None], scores)
        record[row] = {"chosen": chosen, "fine_tuning": new[None], "new": list(scores.items())}
        tried = ", ".join(f"{weight}: {score:.1f}" for weight, score in scores.items())
        print(f"{row}: {key}={chosen}. Held-out new mIoU: fine-tuning: {new[None]:.1f}, {tried}")
    output = Output(folder, "run", "--work-dir")
    content = {"format": FORMAT, "key": key, "rows": record}
    output.write("tuning.json", json_bytes(content))
    best = {row: entry["chosen"] for row, entry in record.items()}
    return [replace(run, cfg=load_config(run.cfg, {key: best[run.row]})) for run in runs]


def run_sweep(
    configs: Sequence[ConfigSource],
    work_dir: str | Path | None = None,
    *,
    grid: Options | None = None,
    options: Options | None = None,
    data_root: str | Path | None = None,
    tune: Options | None = None,
    dry_run: bool = False,
    smoke: bool = False,
    gpus_per_run: int = 1,
    jobs: int | None = None,
    slurm: Options | None = None,
) -> dict[str, list[Settings]]:
    """Train every run that is not finished, and return the runs' results by row.

    Args:
        configs: Configs or tables: files, shipped names or ``Config`` objects.
        work_dir: The sweep's folder. By default ``work_dirs/sweep``.
        grid: Lists of values by dotted key. ``seed`` stands for ``randomness.seed``.
        options: Values by dotted key, for every run.
        data_root: The data set's folder.
        tune: One method key and its candidate weights, to choose from on held-out images.
        dry_run: Check and list the runs, but train and write nothing.
        smoke: Make every run a smoke run.
        gpus_per_run: Processes per run. With ``slurm``, 0 asks for no GPU.
        jobs: Runs at a time. By default, as many as there are GPUs for.
        slurm: Parameters of ``submitit.SlurmExecutor``. Without them, runs are local.

    Raises:
        TrainingError: After all other runs are done and summarised, if any failed.
    """
    check_count("--gpus-per-run", gpus_per_run, least=1 if slurm is None else 0)
    check_count("--jobs", 1 if jobs is None else jobs)
    folder = Path(work_dir or "work_dirs/sweep" + ("_smoke" if smoke else "")).resolve()
    configs = [configs] if isinstance(configs, (str, Path)) else configs
    overrides = {**(options or {}), **({"smoke": True} if smoke else {})}
    runs = expand(configs, grid, overrides, data_root)
    data = [own for run in runs for own in data_folders(run.cfg.to_dict())]
    check_outside(folder, "--work-dir", {"the data folder": data})
    if slurm is None:
        executor: Executor = LocalExecutor(gpus_per_run, jobs)
    else:
        executor = SlurmExecutor(gpus_per_run, jobs, slurm)
    with ExitStack() as held:
        if not dry_run:
            held.enter_context(locked(folder))
        if tune is not None:
            runs = _tuned(runs, tune, folder, None if dry_run else executor)
        planned = plan_jobs(runs, folder, folder / BASES)
        print(describe(planned), flush=True)
        if dry_run:
            return {}
        failures = run_jobs(planned, executor)
    rows = defaultdict(list)
    for run, job in zip(runs, planned, strict=True):
        if job not in failures:
            rows[run.row].append(read_record(job.folder / RESULTS))
    if rows:
        done = [job.folder for job in planned if job not in failures]
        page = write_page(done, folder)
        print(f"\n{as_text(runs_table(rows))}\nReport: {page}", flush=True)
    _raise_failures(failures, planned)
    return dict(rows)
