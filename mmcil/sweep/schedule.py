"""Runs jobs in parallel, each after its base step, and goes on when one fails."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from mmcil.engine.training.signals import stop_requests
from mmcil.errors import Interrupted
from mmcil.sweep.executors import Executor
from mmcil.sweep.jobs import LOG, Job


def describe(jobs: Sequence[Job]) -> str:
    """List the runs, and the base step that each starts from."""
    bases = {job.base for job in jobs}
    lines = [
        f"  {job.name}  ({job.base and job.base.name}{', finished' if job.finished() else ''})"
        for job in jobs
    ]
    return "\n".join([f"{len(jobs)} runs, {len(bases)} distinct base steps:", *lines])


def _failure(job: Job, error: BaseException | None) -> str:
    log = job.folder / LOG
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    messages = [line for line in lines if line.startswith("Error")] or lines or ["no output"]
    return f"{error or messages[-1]} (see {log})"


def run_jobs(jobs: Sequence[Job], executor: Executor) -> dict[Job, str]:
    """Run what is not finished. Return why each failed job failed."""
    waiting = [job for job in jobs if not job.finished()]
    bases = [job.base for job in waiting if job.base and not job.base.finished()]
    waiting = [*dict.fromkeys(bases), *waiting]
    running: dict[Future[None], Job] = {}
    failures: dict[Job, str] = {}
    with stop_requests() as stopped, ThreadPoolExecutor(executor.slots) as threads:
        try:
            while (waiting or running) and not stopped.is_set():
                for job in list(waiting):
                    blocked = job.base in waiting or job.base in running.values()
                    if job.base is not None and job.base in failures:
                        failures[job] = f"its {job.base.name} failed: {failures[job.base]}"
                    elif blocked or len(running) == executor.slots:
                        continue
                    else:
                        print(f"Started {job.name}; its log is {job.folder / LOG}", flush=True)
                        running[threads.submit(executor.run, job)] = job
                    waiting.remove(job)
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    if not job.finished():
                        failures[job] = _failure(job, future.exception())
                    print(f"{'Failed' if job in failures else 'Finished'} {job.name}", flush=True)
        finally:
            if running:
                executor.stop()
    if waiting or running:
        raise Interrupted("Stopped by a signal. The same command continues the sweep.")
    return failures
