"""Print versions and devices, and any clash with its remedy."""

import argparse

import mmcil
from mmcil.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run() -> None:
    facts, clashes = mmcil.describe_environment()
    print("\n".join(facts), flush=True)
    if clashes:
        raise InputError("\n".join(clashes))
    print("No clashes.")
