"""Expands configs, tables and a grid of keys into runs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

from mmengine import Config

from mmcil.engine.config.loading import ConfigSource, flatten, load_config, read_config, run_name
from mmcil.errors import InputError, check_keys

Options = Mapping[str, Any]

SEED = "randomness.seed"
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    """One training. Runs that share a ``row`` are averaged in the summary."""

    name: str
    row: str
    cfg: Config


def _axes(grid: Options) -> dict[str, list[Any]]:
    axes = {}
    for key, values in grid.items():
        listed = list(values) if isinstance(values, (list, tuple, range)) else [values]
        if not listed or "" in listed:
            raise InputError(f"The grid key {key} has an empty value. Write {key}=A,B.")
        if len(set(map(repr, listed))) < len(listed):
            raise InputError(f"The grid key {key} repeats a value. List each once.")
        axes[SEED if key == "seed" else key] = listed
    return axes


def _check_key_exists(cfg: Config, key: str) -> None:
    """Refuse a grid key that the config lacks, since a typo would give identical runs."""
    plain = key.removeprefix("later_steps.")
    # These sections check their own keys, and have defaults for those that a config leaves out.
    if plain.startswith(("scenario.", "speed.", "method.", "randomness.")):
        return
    present = [f"{name}." for name, _ in flatten(cfg.to_dict())]
    if not any(name.startswith((f"{key}.", f"{plain}.")) for name in present):
        raise InputError(
            f"The grid key {key} is not in {run_name(cfg)}. Check its spelling; "
            "to sweep a new key, give it a first value with --cfg-options."
        )


def _label(point: Options) -> list[str]:
    """Name a grid point by the shortest unambiguous end of each key."""
    short = {key: key.rsplit(".", 1)[-1] for key in point}
    ends = Counter(short.values())
    return [f"{short[key] if ends[short[key]] == 1 else key}={point[key]}" for key in point]


def _rows(source: ConfigSource) -> Iterator[dict[str, Any]]:
    """Yield a table's rows, or the single row of a plain config."""
    cfg = source if isinstance(source, Config) else read_config(source)
    if "rows" not in cfg:
        yield {"cfg": cfg}
        return
    table = cfg.to_dict()
    for row in table["rows"]:
        check_keys(row, ("config", "name", "options", "grid"), "rows")
        beside = Path(cfg.filename or "").parent / row["config"]
        yield {
            **row,
            "cfg": read_config(beside if beside.is_file() else row["config"]),
            "grid": {**table.get("grid", {}), **row.get("grid", {})},
            "average": table.get("average", []),
        }


def expand(
    sources: Sequence[ConfigSource], grid: Options | None, options: Options, data_root: Any
) -> list[Run]:
    """Return one run per row and grid point. ``grid`` and ``options`` override a table's."""
    if grid is not None and not grid:
        raise InputError("The grid is empty. Give it keys with values, or leave it out.")
    runs: list[Run] = []
    for row in (row for source in sources for row in _rows(source)):
        fixed = {**row.get("options", {}), **options}
        base = load_config(row["cfg"], fixed, data_root=data_root)
        own_grid = {k: values for k, values in row.get("grid", {}).items() if k not in options}
        axes = _axes({**own_grid, **(grid or {})})
        for key in axes:
            _check_key_exists(base, key)
        title, averaged = row.get("name") or run_name(base), [SEED, *row.get("average", [])]
        points = list(islice(product(*axes.values()), MOST_RUNS + 1))
        if len(runs) + len(points) > MOST_RUNS:
            raise InputError(f"The sweep has more than {MOST_RUNS} runs. Split it.")
        for values in points:
            point = dict(zip(axes, values, strict=True))
            name = re.sub(r"[^\w.=+-]+", "_", "__".join([title, *_label(point)]))
            shown = _label({key: value for key, value in point.items() if key not in averaged})
            runs.append(Run(name, " ".join([title, *shown]), load_config(base, point)))
    if not runs:
        raise InputError("The sweep has no runs. Give configs, or a table with rows.")
    name, count = Counter(run.name for run in runs).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} runs would share the folder {name}. List each once, or name the rows."
        )
    return runs
