"""Runs the GPU tests and benchmarks, and writes all that they print into one file.

python benchmarks/gpu_report.py [--plain FILE] [--out gpu_report.txt]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]


def commands(plain):
    yield "Environment", ["-m", "mmcil", "env"]
    tests = ["-n", "4", "--dist=load", "-q", "-rfEs", "--tb=short", "tests/test_gpu.py"]
    yield "Tests", ["-m", "pytest", *tests]
    if plain:
        yield "Losses", ["benchmarks/losses.py", "--plain", plain]
        yield "Iteration", ["benchmarks/iteration.py", "--plain", plain, "--batch=24", "--bf16"]
    else:
        yield "Iteration", ["-m", "mmcil", "benchmark", "mib/voc_15-5"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain", type=os.path.abspath, help="the recipe to compare with")
    parser.add_argument("--out", type=Path, default=Path("gpu_report.txt"))
    given = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU. `mmcil env` lists what is installed.")
    options = dict(cwd=ROOT, env={**os.environ, "MMCIL_TEST_GPU": "1"}, stderr=subprocess.STDOUT)
    failed = False
    with given.out.open("w", buffering=1) as report:
        for title, arguments in commands(given.plain):
            print(f"## {title}", file=report)
            started = time.monotonic()
            status = subprocess.call([sys.executable, *arguments], stdout=report, **options)
            summary = f"{title}: status {status} after {time.monotonic() - started:.0f} s"
            print(summary, flush=True)
            print(f"{summary}\n", file=report)
            failed = failed or bool(status)
    print(f"Report: {given.out}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
