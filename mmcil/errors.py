"""Errors that commands print as one message, without a traceback."""

import difflib
import os
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class MMCILError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(MMCILError, ValueError):
    """A config, file or argument cannot be used."""


class TrainingError(MMCILError, RuntimeError):
    """Training cannot go on."""


class Diverged(TrainingError):
    """A loss is no longer a finite number."""


class Rejected(MMCILError):
    """``extend`` trained a model that is not fit to export. The command's exit status is 3."""


class Interrupted(BaseException):
    """A signal stopped the run. Like ``KeyboardInterrupt``, it passes ``except Exception``."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists the choices."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(word), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def check_keys(keys: Iterable[str], allowed: Iterable[str], parent: str) -> None:
    """Refuse the first key of the config section ``parent`` that is not allowed."""
    names = list(allowed)
    for key in keys:
        if key not in names:
            raise InputError(f"Unknown key {parent}.{key}. {suggest(key, names)}")


def check_choice(key: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a value of ``key`` that is not among ``choices``."""
    if value not in choices:
        raise InputError(f"{key} is {value!r}. Choose from: {', '.join(map(repr, choices))}.")


def check_count(key: str, value: object, least: int = 1) -> None:
    """Refuse a value of ``key`` that is not a whole number of at least ``least``."""
    if type(value) is not int or value < least:
        raise InputError(f"{key} is {value!r}. Give a whole number of at least {least}.")


def own_frames(error: BaseException) -> str:
    """Return the lines of an error's traceback that lie in the user's own code."""
    installed = (os.path.dirname(__file__), *map(sysconfig.get_path, ("stdlib", "purelib")))
    frames = traceback.extract_tb(error.__traceback__)
    own = [x for x in frames if os.path.isfile(x.filename) and not x.filename.startswith(installed)]
    return "".join(["\nIn your code:\n", *traceback.format_list(own)]).rstrip() if own else ""


@contextmanager
def blame(what: str) -> Iterator[None]:
    """Report a failure to build ``what`` from a config as bad input."""
    try:
        yield
    except MMCILError:
        raise
    except Exception as error:  # OpenMMLab's constructors check arguments in many ways.
        raise InputError(
            f"Cannot build {what}. Correct its keys. {type(error).__name__}: {error}"
            + own_frames(error)
        ) from error
