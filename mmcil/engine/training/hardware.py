"""What this process may use: its device and its share of the memory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch

from mmcil.errors import InputError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def check_device() -> None:
    """Refuse a GPU that this build of torch cannot use. It would silently take the CPU."""
    # The count comes from the driver's management library, which works where CUDA does not.
    if not torch.cuda.device_count():
        return
    try:
        torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it: {cause}\n"
            "Install a torch that was built for this driver and card, or set "
            "CUDA_VISIBLE_DEVICES= to run on the CPU."
        ) from error


def describe_devices(processes: int) -> str:
    """Return, for instance, ``4 x NVIDIA H100``."""
    if torch.cuda.is_available():
        return f"{processes} x {torch.cuda.get_device_name()}"
    return "the CPU" if processes == 1 else f"{processes} CPU processes"


def _cgroup_limits() -> Iterator[int]:
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Version 1 or 2.
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((CGROUPS / controllers / folder / name).read_text())


def _env_number(variable: str) -> int:
    """Return a variable's leading number, or 0. Slurm writes task counts such as ``4(x2),3``."""
    return int(re.split(r"\D", os.environ.get(variable, ""))[0] or 0)


def memory_per_process() -> int:
    """Return the bytes that machine, cgroup and Slurm allow, divided among local processes."""
    per_cpus = _env_number("SLURM_MEM_PER_CPU") * _env_number("SLURM_CPUS_ON_NODE")
    slurm = [megabytes << 20 for megabytes in (_env_number("SLURM_MEM_PER_NODE"), per_cpus)]
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    processes = _env_number("LOCAL_WORLD_SIZE") or _env_number("SLURM_STEP_TASKS_PER_NODE") or 1
    return min([machine, *_cgroup_limits(), *filter(None, slurm)]) // processes
