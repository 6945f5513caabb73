"""Finds runs on disk, and reads what they recorded."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmcil.errors import InputError
from mmcil.files import RESULTS, RUN_RECORD, read_record

Results = Mapping[str, Any]

SWEEP_CONFIG = "sweep_config.py"
SWEEP_INTERNALS = ("base_steps", "tuning")
# Config keys that vary with the seed, fold or machine, and so do not tell methods apart.
INCIDENTAL = ("data_root.", "randomness.", "scenario.", "speed.", "load_from", "smoke")


@dataclass(frozen=True)
class Run:
    """A run's results, and the config keys that shaped them."""

    results: Results
    folder: Path = Path()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def protocol(self) -> Mapping[str, Any]:
        return self.results["protocol"]

    @property
    def steps(self) -> list[Mapping[str, Any]]:
        return self.results["steps"]

    @property
    def progress(self) -> str:
        """How far an unfinished run has come, or an empty string for a finished one."""
        planned = self.results.get("planned_steps", 0)
        return f"unfinished, {len(self.steps)} of {planned} steps" * (len(self.steps) < planned)


def _folders(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        is_run = not {RESULTS, RUN_RECORD, SWEEP_CONFIG}.isdisjoint(files)
        folders[:] = [] if is_run else sorted(f for f in folders if f not in SWEEP_INTERNALS)
        if is_run:
            yield Path(parent)


def _is_scores(value: Any) -> bool:
    return isinstance(value, dict) and all(
        score is None or (type(score) in (int, float) and abs(score) < 1e100)
        for score in value.values()
    )


def _is_step(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and type(entry.get("step")) is int
        and _is_scores(entry.get("metrics"))
        and _is_scores(entry.get("per_class"))
        and isinstance(entry.get("new_classes"), list)
        and all(isinstance(name, str) for name in entry["new_classes"])
    )


def _settings(folder: Path) -> dict[str, Any]:
    """Return step 0's config keys, plus those that step 1 changes under ``later_steps.``."""
    if not (folder / RUN_RECORD).exists():
        return {}
    try:
        first, later, *_ = read_record(folder / RUN_RECORD)["steps"] + [{}]
        merged = dict(first)
        for key, value in later.items():
            merged[f"later_steps.{key}" if first.get(key, value) != value else key] = value
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder / RUN_RECORD} is damaged. {error}") from error
    return {
        k: v for k, v in merged.items() if not k.removeprefix("later_steps.").startswith(INCIDENTAL)
    }


def read_run(path: Path) -> Run:
    """Read a results file, and the record beside it."""
    if not path.exists():
        raise InputError(f"{path.parent} is unfinished: it has not scored a step yet.")
    results = read_record(path)
    steps, planned = results.get("steps"), results.get("planned_steps", 0)
    whole = isinstance(steps, list) and steps and all(map(_is_step, steps)) and type(planned) is int
    if not whole or not isinstance(results.get("protocol"), dict):
        raise InputError(f"{path} is damaged: it lacks its protocol or its steps' scores.")
    return Run(results, path.parent, _settings(path.parent) if path.name == RESULTS else {})


def find_runs(sources: Iterable[str | Path]) -> tuple[list[Run], list[str]]:
    """Return the runs in some folders or results files, and a line on each that has no scores."""
    paths: dict[Path, Path] = {}
    for source in (Path(source).expanduser() for source in sources):
        found = [source] if source.is_file() else [f / RESULTS for f in _folders(source)]
        if not found:
            raise InputError(f"{source} holds no run. Give a run's or a sweep's folder.")
        paths.update({path.resolve(): path for path in found})
    runs, problems = [], []
    for path in paths.values():
        try:
            runs.append(read_run(path))
        except (InputError, OSError) as error:
            problems.append(str(error))
    return runs, problems
