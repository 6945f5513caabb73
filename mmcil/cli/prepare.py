"""Download a benchmark data set, and lay it out for the shipped configs."""

import argparse
from typing import Any

from mmcil.errors import InputError

DATASETS = ("voc", "ade", "voc07", "sbd", "coco", "cocostuff")
# Downloads that are not image data sets, each with the config key that takes its path.
OTHER_FILES = {
    "embeddings": "embeddings",
    **dict.fromkeys(("points", "scribbles", "ade_points"), "scenario.annotations"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=[*DATASETS, *OTHER_FILES])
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
    from mmcil import prepare

    if not sbd and dataset != "voc":
        raise InputError("--no-sbd applies to voc only. Leave it out.")
    root = getattr(prepare, f"prepare_{dataset}")(**arguments, **({} if sbd else {"sbd": False}))
    use = f"the key {OTHER_FILES[dataset]}" if dataset in OTHER_FILES else "--data-root"
    print(f"Ready: {root}. Shipped configs look in data/; elsewhere, set {use}.")
