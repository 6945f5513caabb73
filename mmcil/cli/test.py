"""Score a checkpoint of any step."""

import argparse
from typing import Any

import mmcil
from mmcil.cli.options import add_config, add_launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("checkpoint", help="such as WORK_DIR/step_1/final.pth")
    add_launcher(parser)
    parser.add_argument("--work-dir", help="keep the log here")
    parser.add_argument("--out", metavar="PATH", help="a JSON file for the scores, or a folder")
    parser.add_argument("--show-dir", metavar="DIR", help="save image, truth and prediction")
    parser.add_argument("--tta", action="store_true", help="average over the config's tta_pipeline")


def run(**arguments: Any) -> None:
    mmcil.evaluate(**arguments)
