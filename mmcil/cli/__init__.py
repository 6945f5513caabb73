"""The ``mmcil`` command. Each command's module imports torch only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from mmcil import __version__
from mmcil.errors import Interrupted, MMCILError, Rejected

REJECTED = 3
# The modules of this package that are commands, in the order that --help lists them.
_NAMES = "train test config browse check extend predict export report sweep prepare benchmark env"
COMMANDS = {name: import_module(f"mmcil.cli.{name}") for name in _NAMES.split()}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="mmcil", description="Teach a trained model new classes without its old data."
    )
    parser.add_argument("--version", action="version", version=f"mmcil {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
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
