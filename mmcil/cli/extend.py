"""Add a folder's classes to a trained stock model, and export a stock model."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import add_cfg_options, add_launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="the stock config that trained the model")
    parser.add_argument("checkpoint", help="its weights")
    parser.add_argument("folder", help="images that are labelled for new or known classes")
    parser.add_argument("--work-dir", required=True, help="the result is in its export/")
    for option, images in (
        ("--unlabelled", "any images from where the model works"),
        ("--old", "images that are labelled for the old classes"),
    ):
        text = f"{images}; may be repeated"
        parser.add_argument(option, action="append", default=[], metavar="DIR", help=text)
    parser.add_argument("--method", help="default: chosen from the kind and amount of labels")
    parser.add_argument("--val", metavar="DIR", help="images that label the old classes too")
    parser.add_argument(
        "--max-drop",
        type=float,
        metavar="POINTS",
        help="do not export if a measured old class loses more",
    )
    add_launcher(parser)
    parser.add_argument("--seed", type=int, help="override randomness.seed")
    parser.add_argument("--resume", action="store_true", help="continue the run, if there is one")
    add_cfg_options(parser, "train_cfg.max_iters=2000")


def run(**arguments: Any) -> None:
    mmcil.extend(**arguments)
