"""Time the last step's training iteration, from random weights."""

import argparse
import json
from typing import Any

import mmcil
from mmcil.cli.options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--batch", type=int, help="images per iteration (default: the config's)")
    parser.add_argument(
        "--iterations", type=int, help="how many to time (default: 3, or 20 on a GPU)"
    )


def run(**arguments: Any) -> None:
    print(json.dumps(mmcil.benchmark(**arguments)))
