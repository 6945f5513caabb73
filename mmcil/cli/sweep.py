"""Run configs over a grid of keys, or a shipped table, sharing base steps."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import KeyValues, add_data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pairs: dict[str, Any] = dict(nargs="+", action=KeyValues)
    parser.add_argument("configs", nargs="+", help="configs, or tables such as tables/mib_voc")
    add_data_options(parser)
    parser.add_argument("--work-dir", help="the sweep's folder (default: work_dirs/sweep)")
    parser.add_argument(
        "--grid", **pairs, metavar="KEY=A,B", help="run every combination; seeds are seed=0,1,2"
    )
    parser.add_argument(
        "--tune", **pairs, metavar="KEY=A,B", help="first choose this weight on held-out images"
    )
    parser.add_argument("--dry-run", action="store_true", help="check and list the runs only")
    parser.add_argument("--smoke", action="store_true", help="make every run a smoke run")
    parser.add_argument("--gpus-per-run", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="runs at a time (default: all that fit)"
    )
    parser.add_argument(
        "--slurm", **pairs, metavar="KEY=VALUE", help="submit to Slurm: partition=gpu time=1440 ..."
    )


def run(**arguments: Any) -> None:
    mmcil.run_sweep(**arguments)
