"""Arguments that several commands share."""

import argparse
import ast
from collections.abc import Sequence
from typing import Any


def parse_value(text: str) -> Any:
    """Read a Python literal, or else what OpenMMLab's ``--cfg-options`` accepts."""
    if text[:1] in "[({'\"":
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            pass
    from mmengine.config import DictAction

    return DictAction._parse_iterable(text) if text else ""


class KeyValues(argparse.Action):
    """Collects ``key=value`` arguments into a dict. The option may be repeated."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        collected = dict(getattr(namespace, self.dest) or {})
        for pair in values or []:
            key, equals, text = pair.partition("=")
            if not key or not equals:
                parser.error(f"{option_string} takes key=value, not {pair!r}")
            try:
                collected[key] = parse_value(text)
            except AssertionError:
                parser.error(f"the brackets in {pair!r} do not match")
        setattr(namespace, self.dest, collected)


def add_cfg_options(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--cfg-options",
        dest="options",
        nargs="+",
        action=KeyValues,
        metavar="KEY=VALUE",
        help=f"override config keys, such as {example}",
    )


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--data-root`` and ``--cfg-options``."""
    parser.add_argument("--data-root", help="the data set's own folder, such as VOCdevkit/VOC2012")
    add_cfg_options(parser, "scenario.setting=disjoint")


def add_config(parser: argparse.ArgumentParser) -> None:
    """Add the config, and the options that change it."""
    parser.add_argument("config", help="a config file, or a shipped name such as mib/voc_15-5")
    add_data_options(parser)


def add_launcher(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm"],
        default="none",
        help="what started the processes: torchrun or srun",
    )
