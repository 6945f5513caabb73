"""Print a config with its bases and options applied. It needs no data."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--step", type=int, metavar="N", help="print what step N's Runner gets")
    parser.add_argument("--origins", action="store_true", help="name the file that set each key")


def run(**arguments: Any) -> None:
    print(mmcil.describe_config(**arguments), end="")
