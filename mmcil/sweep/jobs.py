"""Checks a sweep's runs, and finds the base steps that they have in common."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmcil.engine.config.loading import overlaid, write_config
from mmcil.engine.config.resolve import Resolver, open_task
from mmcil.engine.run import workdir
from mmcil.engine.run.identity import base_identity
from mmcil.engine.run.plan import make_plan
from mmcil.engine.run.preflight import check_parts
from mmcil.engine.task.base import Settings, Task
from mmcil.errors import InputError
from mmcil.files import RESULTS, digest, read_record, step_folder
from mmcil.report.runs import SWEEP_CONFIG
from mmcil.sweep.grid import Run

LOG = "sweep.log"


@dataclass(frozen=True, eq=False)
class Job:
    """One ``mmcil train`` command, which continues whatever its folder already holds."""

    name: str
    folder: Path
    config: Settings
    last_step: int
    base: "Job | None" = None

    def finished(self) -> bool:
        """Return whether the job's results include its last step."""
        results = self.folder / RESULTS
        return results.exists() and len(read_record(results)["steps"]) > self.last_step

    def command(self, processes: int) -> list[str]:
        """Write the job's config, and return the command that trains it."""
        write_config(self.config, self.folder / SWEEP_CONFIG)
        torchrun = ["-m", "mmcil.launch", "--standalone", f"--nproc_per_node={processes}"]
        return [
            sys.executable,
            *(torchrun if processes > 1 else []),
            *("-m", "mmcil", "train", str(self.folder / SWEEP_CONFIG), "--resume"),
            *("--work-dir", str(self.folder), "--last-step", str(self.last_step)),
            *(("--launcher", "pytorch") if processes > 1 else ()),
            *(("--base", str(step_folder(self.base.folder, 0))) if self.base else ()),
        ]


def plan_jobs(
    runs: Sequence[Run], folder: Path, bases_folder: Path, last_step: int | None = None
) -> list[Job]:
    """Return a job per run. Runs whose step 0 is equal in everything get the same base job."""
    tasks: dict[str, Task] = {}
    bases: dict[str, Job] = {}
    built: set[str] = set()
    jobs = []
    for run in runs:
        try:
            fresh_task = open_task(run.cfg.to_dict())
            task = tasks.setdefault(run.cfg.default_scope, fresh_task)
            plan = make_plan(Resolver(run.cfg, folder / run.name, task))
            workdir.check_folder(plan, resume=True, last_step=last_step)
            # Building a network is slow, and seeds or image sets cannot make it fail.
            varying = ("scenario.", "data_root.", "randomness.")
            parts = [
                {k: v for k, v in s.identity.items() if not k.startswith(varying)}
                for s in plan.steps[:2]
            ]
            if digest(parts) not in built:
                check_parts([step.stages for step in plan.steps])
                built.add(digest(parts))
        except InputError as error:
            raise InputError(f"{run.name}: {error}") from error
        key = digest(base_identity(plan.steps[0].identity))
        shared = overlaid(plan.config, {"method": {"first_step": {"refinements": None}}})
        base = bases.setdefault(key, Job(f"base {key}", bases_folder / key, shared, 0))
        final = len(plan.steps) - 1
        stop = final if last_step is None else min(last_step, final)
        jobs.append(Job(run.name, plan.work_dir, plan.config, stop, base))
    return jobs
