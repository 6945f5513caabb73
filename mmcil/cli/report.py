"""Compare runs or sweeps: as a table, a page, or plots."""

import argparse
from typing import Any

import mmcil


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="DIR", help="folders of runs or sweeps")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="a .html, .md, .csv, .tex or .txt file; for plots .pdf or .png",
    )
    parser.add_argument("--per-class", action="store_true", help="add a table by class")
    parser.add_argument(
        "--single-file", action="store_true", help="put the pictures of your images into the page"
    )


def run(**arguments: Any) -> None:
    print(mmcil.make_report(**arguments).rstrip())
