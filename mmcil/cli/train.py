"""Train and score every step of a config."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import add_config, add_launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_launcher(parser)
    parser.add_argument("--work-dir", help="the run's folder (default: work_dirs/METHOD/CONFIG)")
    parser.add_argument("--seed", type=int, help="override randomness.seed")
    parser.add_argument("--resume", action="store_true", help="continue the run, if there is one")
    parser.add_argument("--base", metavar="DIR", help="take step 0 from this earlier run")
    parser.add_argument("--last-step", type=int, metavar="N", help="stop after step N")
    parser.add_argument("--dry-run", action="store_true", help="check and list the steps only")
    parser.add_argument(
        "--smoke", action="store_true", help="a few iterations per step, from random weights"
    )
    parser.add_argument("--amp", action="store_true", help="use mixed precision, as by default")
    parser.add_argument(
        "--auto-scale-lr", action="store_true", help="scale the learning rate with the batch"
    )


def run(amp: bool, auto_scale_lr: bool, options: dict[str, Any] | None, **arguments: Any) -> None:
    flags = [("speed.precision", "auto")] * amp + [("auto_scale_lr.enable", True)] * auto_scale_lr
    mmcil.train(options=dict(flags) | (options or {}), **arguments)
