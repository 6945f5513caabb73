"""Shows a config as a run would use it, and which file set each value."""

import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mmengine import Config

from mmcil.compat import private
from mmcil.data.embeddings import RANDOM
from mmcil.engine.config.loading import (
    all_datasets,
    config_bytes,
    find_config,
    flatten,
    load_config,
    read_config,
)
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.config.stock import as_list, nested_dicts
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError
from mmcil.install import shipped

DERIVED = "derived by mmcil"
MOVED_KEYS = {
    ".dataset.dataset.": ".dataset.",
    "model.losses.": "method.losses.",
    "model.speed.": "speed.",
}
"""Maps parts of a key in a step's config to their form in the run's config."""


def _origins(path: Path) -> dict[str, str]:
    """Return the file that gave each dotted key its value. A repeated value counts as inherited."""
    values = cache(lambda file: dict(flatten(read_config(file).to_dict())))

    def of_file(file: Path) -> dict[str, str]:
        root = shipped("configs").parent
        name = file.relative_to(root) if file.is_relative_to(root) else file
        found = dict.fromkeys(values(file), str(name))
        stock = read_config(file).get("stock_model_from")
        for base in [*map(Path, as_list(stock)), *private.base_files(file)]:
            same = {key for key, value in values(base).items() if values(file).get(key) == value}
            found.update({key: origin for key, origin in of_file(base).items() if key in same})
        return found

    return of_file(path.resolve())


def _annotated(settings: Settings, run: Settings, origins: Mapping[str, str], later: bool) -> str:
    values, lines = dict(flatten(run)), []
    for key, value in flatten(settings):
        moved = key
        for here, there in MOVED_KEYS.items():
            moved = moved.replace(here, there)
        sources = [f"later_steps.{moved}"] * later + [key, moved]
        same = (x for x in sources if x in values and values[x] == value)
        lines.append(f"{key} = {value!r}  # {origins.get(next(same, ''), DERIVED)}\n")
    return "".join(lines)


def _empty_data_set(cfg: Config, root: Path) -> None:
    """Create the folders and lists whose existence stock data sets check."""
    for dataset in all_datasets(cfg):
        dataset.pop("data_root", None)
        for folder in ("", *dataset.get("data_prefix", {}).values()):
            if not Path(folder).is_absolute():
                (root / folder).mkdir(parents=True, exist_ok=True)
        if (listing := dataset.get("ann_file")) and not Path(listing).is_absolute():
            (root / listing).parent.mkdir(parents=True, exist_ok=True)
            (root / listing).touch()


def _stages(cfg: Config, step: int) -> Iterator[tuple[str, Settings]]:
    root = cfg.get("data_root")
    with tempfile.TemporaryDirectory() as scratch:
        if root and not Path(root).exists():
            _empty_data_set(cfg, Path(scratch))
            cfg.data_root = scratch
        if cfg.get("embeddings") and not Path(cfg.embeddings).exists():
            cfg.embeddings = RANDOM
        resolver = Resolver(cfg, Path("WORK_DIR"))
        if not 0 <= step < len(resolver.steps):
            raise InputError(f"--step is {step}. Give one from 0 to {len(resolver.steps) - 1}.")
        for stage in resolver.stages(step):
            for part in nested_dicts(stage.settings):
                if part.get("data_root") == scratch:
                    part["data_root"] = root
            yield stage.name, stage.settings


def describe_config(
    config: str | Path,
    step: int | None = None,
    *,
    origins: bool = False,
    data_root: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> str:
    """Return a config with its bases and options applied. It needs no data.

    Args:
        config: A file, or a shipped name such as ``mib/voc_15-5``.
        step: Return the config of each stage of this step, as its Runner gets it. Class vectors
            whose file is absent are shown as random ones.
        origins: Give one dotted key per line, with the file that set it.
        data_root: The data set's folder.
        options: Config values by dotted key.
    """
    cfg = load_config(config, options, data_root=data_root)
    run = cfg.to_dict()
    parts = [("", run)] if step is None else list(_stages(cfg, step))
    files = _origins(find_config(config)) if origins else {}
    given = [*(options or {}), *["data_root"] * (data_root is not None)]
    for key, _ in flatten(run):
        if any(f"{key}.".startswith(f"{name}.") for name in given):
            files[key] = "the command line"
    return "\n".join(
        f"# Step {step}, stage {name}\n" * (step is not None)
        + (_annotated(own, run, files, bool(step)) if origins else config_bytes(own).decode())
        for name, own in parts
    )
