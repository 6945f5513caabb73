"""Describes the installed packages and the devices, even when some of them do not import."""

import os
import platform
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distributions, requires
from typing import NamedTuple

from packaging.requirements import Requirement

from mmcil import __version__
from mmcil.install import MixedInstallError, check_mmcv

# Other builds of the same package. conda's OpenCV has no metadata, so the probe checks it.
ALIASES = {
    "mmcv-lite": ("mmcv",),
    "mmengine": ("mmengine-lite",),
    "opencv-python": ("opencv-python-headless", "opencv-contrib-python"),
}
# Runs in a subprocess, since a mismatched compiled package can crash the interpreter.
PROBE = """
import sys, torch, mmcil.seg, mmcil.det
from mmcv.ops import nms
from mmcil.engine.speed.options import native_precision
nms(torch.ones(1, 4), torch.ones(1), 0.5)
compiled = hasattr(sys.modules["mmcv._ext"], "__file__")
gpus = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
print("NMS and RoIAlign:", "compiled mmcv" if compiled else "torchvision")
print("GPUs:", ", ".join(gpus) or "none")
print("Default precision:", native_precision())
"""
REMEDIES = {
    "cv2'": "Run `pip install opencv-python`.",
    "libGL": "Install the system's libgl1 and libglib2.0-0.",
    "torchvision::": "Install the torchvision release that was built for this torch.",
    "undefined symbol": "mmcv was compiled for another torch. Rebuild it, or use mmcv-lite.",
    "umpy": "This torch was built for NumPy 1. Run `pip install 'numpy<2'`.",
}


class Environment(NamedTuple):
    """Lines that describe versions and devices, and lines on each conflict and its remedy."""

    facts: list[str]
    clashes: list[str]


def _packages() -> Environment:
    try:
        needed = [r for r in map(Requirement, requires("mmcil") or ()) if r.marker is None]
    except PackageNotFoundError:
        return Environment([], ["mmcil is not installed. Run `pip install .` in its folder."])
    facts, clashes = [], []
    for need in needed:
        names = (need.name, *ALIASES.get(need.name, ()))
        found = {name: d.version for name in names for d in distributions(name=name)}
        facts += [f"{name}: {version}" for name, version in found.items()]
        for name, version in found.items():
            if not need.specifier.contains(version, prereleases=True):
                clashes.append(
                    f"{name} {version} is not supported. "
                    f"Run `pip install '{name}{need.specifier}'`."
                )
        if not found and need.name != "opencv-python":
            clashes.append(f"{need.name} is missing. Run `pip install '{need}'`.")
    return Environment(facts, clashes)


def describe_environment() -> Environment:
    """Return the versions and devices, and every clash with its remedy."""
    packages, clashes = _packages()
    system = f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} cores"
    facts = [f"mmcil: {__version__}", system, *packages]
    try:
        check_mmcv()
    except MixedInstallError as error:
        return Environment(facts, [*clashes, str(error)])
    probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    if probe.returncode:
        cause = (probe.stderr.strip().splitlines() or [f"status {probe.returncode}"])[-1]
        remedy = next((text for sign, text in REMEDIES.items() if sign in cause), "")
        clashes.append(f"The toolboxes do not import: {cause}. {remedy or 'See docs/install.md.'}")
    return Environment([*facts, *probe.stdout.splitlines()], clashes)
