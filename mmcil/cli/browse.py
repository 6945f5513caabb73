"""Draw a step's training samples, as the loss sees them."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the pictures go")
    parser.add_argument("--step", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--count", type=int, default=16, help="how many samples (default: 16)")


def run(**arguments: Any) -> None:
    mmcil.browse_dataset(**arguments)
