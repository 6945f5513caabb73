"""Checks each data file once, and caches the result until the file changes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from mmcil.errors import InputError
from mmcil.files import FORMAT, cache_dir, digest, read_record, write_json

FAULTS_SHOWN, EXAMPLES_SHOWN = 10, 5
CHECKS = 2
"""The cache's version. Increase it when a check changes, so that files are checked again."""
FILES_AT_A_TIME = 1024


def _stamp(paths: Sequence[str]) -> str | None:
    """Return a stamp that changes with the files. ctime catches edits that keep the mtime."""
    try:
        stats = [os.stat(path) for path in paths]
    except OSError:
        return None
    return " ".join(f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in stats)


def raise_faults(faults: Sequence[str], remedy: str) -> None:
    """Report a data set's faults together."""
    if faults:
        more = [f"... and {len(faults) - FAULTS_SHOWN} more."] if len(faults) > FAULTS_SHOWN else []
        raise InputError("\n".join([*faults[:FAULTS_SHOWN], *more, remedy]))


def some_of(what: str, examples: Sequence[str]) -> str:
    """Return a sentence that counts some things and names the first of them."""
    more = ", ..." if len(examples) > EXAMPLES_SHOWN else "."
    return f"{len(examples)} {what}: {', '.join(examples[:EXAMPLES_SHOWN])}{more}"


@contextmanager
def noting(faults: list[str]) -> Iterator[None]:
    """Catch an ``InputError`` in the block, and append its message to ``faults``."""
    try:
        yield
    except InputError as error:
        faults.append(str(error))


def inspected(
    inspect: Callable[..., Sequence[Any]],
    groups: Sequence[Sequence[str]],
    faults: list[str] | None = None,
) -> list[Any]:
    """Return ``inspect(*paths)`` for each group of paths, as a list of plain data.

    Results are cached outside the data folder, and a changed file is read again. Every
    ``InputError`` that ``inspect`` raises is reported together with the others, or, if there
    is a list of ``faults``, goes there and leaves None as its result.
    """
    folders = sorted({os.path.abspath(f) for f in {os.path.dirname(g[-1]) for g in groups}})
    cache = cache_dir() / "index" / f"{digest([inspect.__name__, CHECKS, folders])}.json"
    known: dict[str, Any] = {}
    with suppress(OSError, InputError):
        known = read_record(cache)["entries"]
    keys, stamps = ["\n".join(paths) for paths in groups], [_stamp(paths) for paths in groups]

    def refresh(position: int) -> str | None:
        try:
            known[keys[position]] = [stamps[position], *inspect(*groups[position])]
        except InputError as error:
            known.pop(keys[position], None)
            return str(error)
        return None

    stale = [i for i, key in enumerate(keys) if known.get(key, [0])[0] != stamps[i]]
    found = [] if faults is None else faults
    # Threads suffice, since the decoders release the interpreter lock.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        for start in range(0, len(stale), FILES_AT_A_TIME):
            found += filter(None, pool.map(refresh, stale[start : start + FILES_AT_A_TIME]))
    if stale:
        with suppress(OSError):  # A read-only home folder costs only time.
            write_json(cache, {"format": FORMAT, "entries": known}, indent=None)
    if faults is None:
        raise_faults(found, "Restore these files, or take them out of the data set's list.")
    return [known[key][1:] if key in known else None for key in keys]
