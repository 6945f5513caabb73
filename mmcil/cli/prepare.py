"""Download a benchmark data set, and lay it out for the shipped configs."""

import argparse
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=["voc", "ade"])
    parser.add_argument(
        "--out", default="data", metavar="DIR", help="where to put it (default: data)"
    )
    parser.add_argument(
        "--archives",
        nargs="+",
        default=[],
        metavar="PATH",
        help="archives already on disk, or folders that hold them",
    )
    parser.add_argument(
        "--no-sbd", dest="sbd", action="store_false", help="VOC without SBD's masks"
    )
    parser.add_argument(
        "--no-verify",
        dest="verify",
        action="store_false",
        help="accept archives whose checksums and image counts are not the published ones",
    )


def run(dataset: str, sbd: bool, **arguments: Any) -> None:
    from mmcil.prepare import prepare_ade, prepare_voc

    root = prepare_voc(sbd=sbd, **arguments) if dataset == "voc" else prepare_ade(**arguments)
    print(f"Ready. Train with --data-root {root}")
