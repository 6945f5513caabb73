"""The ``mmcil`` command. Each command's module imports torch only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from mmcil import __version__
from mmcil.cli import (
    benchmark,
    browse,
    check,
    config,
    env,
    export,
    extend,
    predict,
    prepare,
    report,
    sweep,
    test,
    train,
)
from mmcil.errors import Interrupted, MMCILError, Rejected

REJECTED = 3
COMMANDS = {
    "train": train,
    "test": test,
    "config": config,
    "browse": browse,
    "check": check,
    "extend": extend,
    "predict": predict,
    "export": export,
    "report": report,
    "sweep": sweep,
    "prepare": prepare,
    "benchmark": benchmark,
    "env": env,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="mmcil", description="Teach a trained model new classes without its old data."
    )
    parser.add_argument("--version", action="version", version=f"mmcil {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    options = vars(parser.parse_args(arguments))
    # As under `python -m`, so that custom_imports finds modules in the current folder.
    sys.path.append(os.getcwd())
    try:
        COMMANDS[options.pop("command")].run(**options)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + signal.SIGTERM
    except Rejected as rejection:
        if os.environ.get("RANK", "0") == "0":
            print(rejection, file=sys.stderr)
        return REJECTED
    except (MMCILError, OSError) as error:
        if os.environ.get("MMCIL_TRACEBACK"):
            raise
        process = f" in process {os.environ['RANK']}" if "RANK" in os.environ else ""
        print(f"Error{process}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
