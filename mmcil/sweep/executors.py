"""Runs a job's command on this machine or through Slurm."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Protocol

import submitit
import torch

from mmcil.errors import InputError, blame, check_keys
from mmcil.output import open_to_append
from mmcil.sweep.jobs import LOG, Job

SLURM_DEFAULTS = {"time": 24 * 60, "signal_delay_s": 120}
MOST_SLURM_JOBS = 64
MOST_REQUEUES = 20
POLL_SECONDS = 10


class Executor(Protocol):
    """Runs up to ``slots`` jobs at a time, each from its own thread."""

    slots: int
    processes: int

    def run(self, job: Job) -> None:
        """Return when the job has ended, however it ended."""

    def stop(self) -> None:
        """Ask the running jobs to save and end."""


class Command:
    """A command whose output goes to a job's log. submitit can pickle and requeue it."""

    def __init__(self, job: Job, processes: int, environment: Mapping[str, str]) -> None:
        self.arguments = job.command(processes)
        self.log = job.folder / LOG
        self.environment = dict(environment)
        self.process: subprocess.Popen[bytes] | None = None

    def __call__(self) -> int:
        with open_to_append(self.log) as log:
            self.process = subprocess.Popen(
                self.arguments, stdout=log, stderr=log, env={**os.environ, **self.environment}
            )
        return self.process.wait()

    def stop(self) -> None:
        """Ask the command to save and end."""
        if self.process is not None:
            self.process.send_signal(signal.SIGTERM)

    def checkpoint(self) -> Any:
        """submitit calls this on Slurm's warning signal, and requeues what it returns."""
        self.stop()
        if self.process is not None and self.process.returncode is None:
            # This signal handler interrupted Popen.wait, which still holds its lock.
            with suppress(ChildProcessError):
                os.waitpid(self.process.pid, 0)
        self.process = None
        return submitit.helpers.DelayedSubmission(self)


class LocalExecutor:
    """Gives each job its own GPUs, or its share of the processor's cores."""

    def __init__(self, gpus_per_run: int, jobs: int | None) -> None:
        count = torch.cuda.device_count()
        if 0 < count < gpus_per_run:
            raise InputError(f"--gpus-per-run is {gpus_per_run}, but there are {count}. Lower it.")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
        gpus = visible.split(",")[:count]
        starts = range(0, count - gpus_per_run + 1, gpus_per_run)
        groups = [",".join(gpus[start : start + gpus_per_run]) for start in starts]
        self.processes = gpus_per_run
        self.slots = jobs or len(groups) or 1
        self._free: SimpleQueue[dict[str, str]] = SimpleQueue()
        self._commands: list[Command] = []
        threads = max(torch.get_num_threads() // (self.slots * gpus_per_run), 1)
        for slot in range(self.slots):
            devices = {"CUDA_VISIBLE_DEVICES": groups[slot % len(groups)]} if groups else {}
            self._free.put({"OMP_NUM_THREADS": str(threads), **devices})

    def run(self, job: Job) -> None:
        environment = self._free.get()
        try:
            command = Command(job, self.processes, environment)
            self._commands.append(command)
            command()
        finally:
            self._free.put(environment)

    def stop(self) -> None:
        for command in self._commands:
            command.stop()


class SlurmExecutor:
    """Submits each job as one task on one node. It is requeued when its time runs out."""

    def __init__(self, gpus_per_run: int, jobs: int | None, parameters: Mapping[str, Any]) -> None:
        # submitit checks the keys only after it has found srun, which hides a typing error.
        check_keys(parameters, sorted(submitit.SlurmExecutor._valid_parameters()), "--slurm")
        self.processes = max(gpus_per_run, 1)
        self.slots = jobs or MOST_SLURM_JOBS
        gpus = {"gres": f"gpu:{gpus_per_run}"} if gpus_per_run else {}
        cores = {"cpus_per_task": 8 * gpus_per_run or 1}
        self.parameters = {**SLURM_DEFAULTS, **gpus, **cores, **parameters}
        self._submitted: list[Any] = []
        with blame("the Slurm submission from --slurm"):
            self._executor(".")

    def _executor(self, folder: Any) -> submitit.SlurmExecutor:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_REQUEUES)
        executor.update_parameters(**{"job_name": "mmcil", **self.parameters})
        return executor

    def run(self, job: Job) -> None:
        submitted = self._executor(job.folder / "slurm").submit(Command(job, self.processes, {}))
        self._submitted.append(submitted)
        # submitit's wait notices a killed job only through accounting, which some clusters lack.
        while _in_queue(submitted.job_id):
            time.sleep(POLL_SECONDS)

    def stop(self) -> None:
        for submitted in self._submitted:
            submitted.cancel(check=False)


def _in_queue(job_id: str) -> bool:
    listing = subprocess.run(["squeue", "-h", "-j", job_id], capture_output=True, text=True)
    if listing.returncode:  # Either the job is long gone, or the controller is busy.
        return "Invalid job id" not in listing.stderr
    return bool(listing.stdout.strip())
