"""Loads a run's config and applies command-line options to it."""

import copy
import difflib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from pprint import pformat
from typing import Any, TypeAlias

from mmengine import Config

from mmcil.compat import private
from mmcil.engine.config.from_stock import take_model, unwrap_stock_parts, with_registered_names
from mmcil.errors import InputError, own_frames, suggest
from mmcil.install import shipped
from mmcil.output import write_run_file

STEP_KEYS = (
    "model",
    "optim_wrapper",
    "param_scheduler",
    "train_cfg",
    "train_dataloader",
    "val_dataloader",
    "second_val_dataloader",
    "val_evaluator",
    "pass_pipeline",
    "embeddings",
    "custom_hooks",
    "speed",
    "sync_bn",
    "efficient_conv_bn_eval",
)
"""Keys that shape a step's result, and that ``later_steps`` may change."""

RUNTIME_KEYS = (
    "custom_imports",
    "default_scope",
    "default_hooks",
    "env_cfg",
    "log_level",
    "log_processor",
    "visualizer",
    "compile",
    "activation_checkpointing",
    "find_unused_parameters",
    "model_wrapper_cfg",
    "val_cfg",
    "test_cfg",
    "test_dataloader",
    "test_evaluator",
    "test_pipeline",
    "tta_model",
    "tta_pipeline",
)
"""Keys that every step's config receives as they are."""

LOADERS = ("train_dataloader", "val_dataloader", "second_val_dataloader", "test_dataloader")
OWN_KEYS = ("scenario", "method", "later_steps")
RUN_KEYS = (
    "data_root",
    "second_data_root",
    "work_dir",
    "randomness",
    "load_from",
    "resume",
    "launcher",
    "smoke",
)
KNOWN_KEYS = (*OWN_KEYS, *STEP_KEYS, *RUNTIME_KEYS, *RUN_KEYS, "vis_backends", "auto_scale_lr")
REQUIRED_KEYS = (
    "scenario",
    "model",
    "optim_wrapper",
    "train_cfg",
    "train_dataloader",
    "val_dataloader",
)

SHARED_PARTS = "parts"
"""The variable from which shipped scenarios take their data sets and pipelines."""
CLASHING_BASES = ("Duplicate key", "inheritance chain must")
STOCK_ADVICE = (
    '\nTo use the model of a whole stock config, take it out of _base_ and set stock_config="FILE".'
)

ConfigSource: TypeAlias = str | Path | Config


def shipped_names() -> dict[str, Path]:
    """Return the file of each shipped config and project config, by its name."""
    configs = shipped("configs").glob("[!_]*/*.py")
    projects = shipped("projects").glob("*/configs/[!_]*.py")
    return {_short_name(path): path for path in sorted([*configs, *projects])}


def _short_name(path: Path) -> str:
    in_project = path.parent.name == "configs" and path.parents[2:3] == (shipped("projects"),)
    return f"{path.parents[in_project].name}/{path.stem}"


def find_config(name: str | Path) -> Path:
    """Return the file of a path or of a shipped name such as ``mib/voc_15-5``."""
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    short = Path(name).as_posix().removeprefix("projects/").replace("configs/", "")
    names = shipped_names()
    if found := names.get(short.removesuffix(".py")):
        return found
    nearest = difflib.get_close_matches(short, names, n=3, cutoff=0)
    raise InputError(f"No config {name}. The nearest shipped names are {', '.join(nearest)}.")


def read_config(config: ConfigSource) -> Config:
    """Evaluate a config file and its bases, or copy a ``Config``, and apply ``stock_config``."""
    given = isinstance(config, Config)
    path = Path(config.filename or "config") if isinstance(config, Config) else find_config(config)
    try:
        cfg: Any = copy.deepcopy(config) if given else Config.fromfile(path)
        if path.is_file() and private.is_new_style(path):
            cfg = Config(with_registered_names(cfg), filename=str(path))
        source = cfg.get("stock_config") and private.base_file(cfg.stock_config, path)
    except Exception as error:  # A config is a program, so it can fail in any way.
        cause = error.__context__ if isinstance(error, ImportError) else None
        advice = STOCK_ADVICE * any(words in str(error) for words in CLASHING_BASES)
        raise InputError(
            f"Cannot read the config {path}: {cause or error}{advice}{own_frames(cause or error)}"
        ) from error
    cfg.pop(SHARED_PARTS, None)
    if source:
        model = take_model(cfg, with_registered_names(read_config(source)))
        cfg.model = overlaid(model, cfg.to_dict().get("model") or {})
        cfg.stock_model_from = str(source)
        cfg.pop("stock_config")
    return cfg


def flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested dicts under their dotted keys."""
    if isinstance(value, Mapping) and value:
        for key, child in value.items():
            yield from flatten(child, f"{prefix}.{key}" if prefix else str(key))
    else:
        yield prefix, value


def overlaid(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested dicts into a new one.

    A part with ``_delete_=True`` or another ``type`` replaces the old part. Config inheritance
    consumes ``_delete_``, so in ``later_steps`` only a change of ``type`` is dependable.
    """
    retyped = "type" in base and overlay.get("type", base["type"]) != base["type"]
    merged = {} if retyped or overlay.get("_delete_") else copy.deepcopy(dict(base))
    for key, value in overlay.items():
        if isinstance(value, Mapping):
            old = merged.get(key)
            merged[key] = overlaid(old if isinstance(old, Mapping) else {}, value)
        elif key != "_delete_":
            merged[key] = copy.deepcopy(value)
    return merged


def config_bytes(settings: Mapping[str, Any]) -> bytes:
    """Return settings as a config file with no bases."""
    # Config.pretty_text would take longer than a step without training.
    pretty = partial(pformat, width=96, compact=True, sort_dicts=False)
    text = "".join(f"{key} = {pretty(value)}\n" for key, value in settings.items())
    # Config.fromfile fills in {{ templates }} even inside strings. Only strings can hold "{{".
    return text.replace("{{", r"{\x7b").encode()


def write_config(settings: Mapping[str, Any], path: Path) -> None:
    """Write a config file into a run's folder."""
    write_run_file(path, config_bytes(settings))


def _apply_options(cfg: Config, options: Mapping[str, Any]) -> None:
    later = dict(flatten(cfg.get("later_steps") or {}))
    for key, value in options.items():
        root = key.split(".")[0]
        if root not in KNOWN_KEYS:
            advice = (
                "It is a helper variable, whose uses are already filled in. Set those instead."
                if root in cfg
                else suggest(root, KNOWN_KEYS)
            )
            raise InputError(f"The option {key} would have no effect. {advice}")
        shadowed = any(f"{key}.".startswith(f"{name}.") for name in later)
        if shadowed and f"later_steps.{key}" not in options:
            print(
                f"Note: {key} applies to step 0 only, since later_steps overrides it. "
                f"Set later_steps.{key} to change the later steps."
            )
        try:
            cfg.merge_from_dict({key: value})
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"Cannot set {key}: {error}") from error


def _check_roots(cfg: Config) -> None:
    for key in cfg:
        if key not in KNOWN_KEYS and difflib.get_close_matches(key, OWN_KEYS, cutoff=0.8):
            raise InputError(f"Unknown config key {key}. {suggest(key, OWN_KEYS)}")
    for key in REQUIRED_KEYS:
        if not isinstance(cfg.get(key), dict):
            raise InputError(
                f"The config needs a dict named {key}. Start from a shipped config, such as "
                f"{shipped('configs') / 'mib' / 'voc_15-5.py'}."
            )
    if "runner_type" in cfg:
        raise InputError("runner_type is not supported: steps run on the stock Runner. Remove it.")


def load_config(
    config: ConfigSource,
    options: Mapping[str, Any] | None = None,
    *,
    data_root: str | Path | None = None,
    seed: int | None = None,
) -> Config:
    """Return a run's config. A ``Config`` that is passed in is copied, not changed.

    Args:
        config: A file, a shipped name such as ``mib/voc_15-5``, or a ``Config``.
        options: Values by dotted key, as ``--cfg-options`` gives them.
        data_root: The data set's folder. It overrides every ``data_root`` in the config.
        seed: Overrides ``randomness.seed``.
    """
    cfg = read_config(config)
    options = options or {}
    _apply_options(cfg, options)
    _check_roots(cfg)
    for section in (cfg, cfg.get("later_steps") or {}):
        unwrap_stock_parts(section)
    # Stock configs copy these two helper variables into other sections, so drop the copies.
    if "vis_backends" in options:
        cfg.get("visualizer", {}).pop("vis_backends", None)
    data_root = options.get("data_root") if data_root is None else data_root
    if data_root is not None:
        cfg.data_root = str(Path(data_root).expanduser())
        for dataset in all_datasets(cfg):
            dataset.pop("data_root", None)
    if seed is not None:
        cfg.merge_from_dict({"randomness.seed": seed})
    return cfg


def leaf_datasets(dataset: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Return the members of a ``ConcatDataset`` config, or else the config itself."""
    if dataset is None:
        return []
    if "datasets" in dataset:
        return [leaf for member in dataset["datasets"] for leaf in leaf_datasets(member)]
    return [dataset]


def all_datasets(config: Config | Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the leaf data sets of all of a config's loaders."""
    for loader in LOADERS:
        yield from leaf_datasets((config.get(loader) or {}).get("dataset"))


def run_name(cfg: Config) -> str:
    """Return a name such as ``mib/voc_15-5``."""
    return _short_name(Path(cfg.filename or "run").resolve())
