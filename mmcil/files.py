"""Atomic writes, and reading the JSON records that mmcil writes."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmcil.errors import InputError

FORMAT = 1
"""Version of checkpoints, results and work folders."""

RESULTS = "results.json"
RUN_RECORD = "run.json"
STEP_RECORD = "step.json"
PREVIEWS = "previews.json"
PARTIAL_SUFFIX = ".partial"


def step_folder(work_dir: Path, index: int) -> Path:
    return work_dir / f"step_{index}"


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to ``path`` once it is safely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes | memoryview) -> None:
    """Replace ``path`` with ``data`` in one step."""
    with published(path) as partial:
        partial.write_bytes(data)


def json_bytes(value: Any, indent: int | None = 1) -> bytes:
    """Return strict JSON."""
    return (json.dumps(value, indent=indent, allow_nan=False) + "\n").encode()


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """Replace ``path`` with strict JSON in one step."""
    write_bytes(path, json_bytes(value, indent))


def check_format(version: object, path: Path | str) -> None:
    """Refuse a file that this release cannot be sure to read correctly."""
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version!r}, but this mmcil reads format {FORMAT}. "
            "If a newer mmcil wrote it, upgrade."
        )


def read_record(path: Path) -> dict[str, Any]:
    """Read a JSON file that mmcil wrote, checking its format version."""
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    check_format(record.get("format") if isinstance(record, dict) else None, path)
    return record


def digest(value: Any) -> str:
    """Return a short hash of plain data that is the same in every process."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def cache_dir() -> Path:
    """Return the folder for data indexes and generated images."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmcil"
    return Path(os.environ.get("MMCIL_CACHE") or default)
