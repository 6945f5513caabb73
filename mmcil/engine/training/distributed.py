"""Starting the process group, and keeping the processes in agreement."""

import os
import subprocess
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from mmengine.dist import get_comm_device, init_dist, is_distributed, is_main_process

from mmcil.engine.training.hardware import check_device
from mmcil.errors import InputError, MMCILError, check_choice

T = TypeVar("T")

LAUNCHERS = ("none", "pytorch", "slurm")
# The others wait while the first process reads a whole data set for the first time.
CONTROL_TIMEOUT = timedelta(hours=6)


def _adopt_slurm_environment() -> None:
    os.environ["RANK"] = os.environ["SLURM_PROCID"]
    os.environ["LOCAL_RANK"] = os.environ["SLURM_LOCALID"]
    os.environ["WORLD_SIZE"] = os.environ["SLURM_NTASKS"]
    if "MASTER_ADDR" not in os.environ:
        listing = ["scontrol", "show", "hostnames", os.environ["SLURM_NODELIST"]]
        os.environ["MASTER_ADDR"] = subprocess.check_output(listing, text=True).split()[0]


def start_processes(launcher: str, dist_cfg: Mapping[str, Any]) -> None:
    """Join the process group once: NCCL through mmengine on GPUs, gloo on CPUs."""
    check_choice("--launcher", launcher, LAUNCHERS)
    if is_distributed():
        return
    if launcher == "none":
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError("Several processes were started. Add --launcher pytorch.")
        check_device()
        return
    variable, starter = ("RANK", "torchrun") if launcher == "pytorch" else ("SLURM_PROCID", "srun")
    if variable not in os.environ:
        raise InputError(f"--launcher {launcher} needs {starter} to start the processes.")
    options = dict(dist_cfg)
    if launcher == "slurm":
        # Jobs that share a node must not share a port.
        job_port = 20000 + int(os.environ["SLURM_JOB_ID"]) % 10000
        os.environ.setdefault("MASTER_PORT", str(options.pop("port", job_port)))
    if torch.cuda.is_available():
        # init_dist would choose 'spawn', making every loader worker import torch again.
        if torch.multiprocessing.get_start_method(allow_none=True) is None:
            torch.multiprocessing.set_start_method("fork")
        init_dist(launcher, **options)
        check_device()  # Only now has each process chosen its own.
        return
    check_device()
    # mmengine's _init_dist_pytorch and _init_dist_slurm call torch.cuda.set_device.
    if launcher == "slurm":
        _adopt_slurm_environment()
    dist.init_process_group("gloo", timeout=timedelta(seconds=options.get("timeout", 1800)))


@cache
def _control_group() -> Any:
    """Return a group with a long timeout. GPUs use NCCL, since gloo may not reach every node."""
    return dist.new_group(timeout=CONTROL_TIMEOUT)


def on_any_process(flag: bool) -> bool:
    """Return whether ``flag`` is true in at least one process."""
    if not is_distributed():
        return flag
    votes = torch.tensor(int(flag), device=get_comm_device(_control_group()))
    dist.all_reduce(votes, group=_control_group())
    return bool(votes)


def on_main_process(work: Callable[[], T]) -> T:
    """Run ``work`` in the first process, and give its result or its error to all of them."""
    if not is_distributed():
        return work()
    group = _control_group()
    outcome: list[Any] = [None, None]
    if is_main_process():
        try:
            outcome[0] = work()
        except (MMCILError, OSError) as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, src=0, group=group)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


def say(text: str) -> None:
    """Print once, whatever the number of processes."""
    if is_main_process():
        print(text, flush=True)
