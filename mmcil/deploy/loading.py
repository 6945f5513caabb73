"""Reads a trained model from a config and a checkpoint, or from one of mmcil's folders."""

import copy
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS
from torch.nn.modules.utils import consume_prefix_in_state_dict_if_present

from mmcil.compat import read_checkpoint
from mmcil.data.pictures import filled_palette
from mmcil.deploy.trained import WEIGHTS_FILE, Trained
from mmcil.engine.checkpoints import CARRIED, FINAL, take_method_state
from mmcil.engine.config import ConfigSource, read_config
from mmcil.engine.pipelines import first_pipeline, stock_pipeline, unlabelled_pipeline
from mmcil.engine.resolve import open_task
from mmcil.engine.runners import CONFIG_FILE
from mmcil.engine.stock import as_list, clear_pretrained, nested_dicts
from mmcil.engine.task import Settings
from mmcil.engine.workdir import RUN_CONFIG
from mmcil.errors import InputError
from mmcil.files import RESULTS, check_format, read_record, step_folder

KINDS = {"mmseg": "Segmentor", "mmdet": "Detector"}


def _plain_settings(cfg: Config) -> Settings:
    """Name each part as its own toolbox does, however the config refers to it."""
    settings = cfg.to_dict()
    if not isinstance(settings.get("model"), dict):
        raise InputError(f"{cfg.filename} has no model. Give the config that trained the weights.")
    scope = "mmseg" if "decode_head" in settings["model"] else "mmdet"
    for part in nested_dicts(settings):
        if part.get("_scope_") == scope:
            del part["_scope_"]
        if str(part.get("type")).startswith((f"{scope}.", "mmcv.")):
            part["type"] = part["type"].rpartition(".")[2]
    if settings.get("data_preprocessor"):
        settings["model"].setdefault("data_preprocessor", settings["data_preprocessor"])
    return {**settings, "default_scope": scope}


def _dataset_meta(settings: Settings, meta: Mapping[str, Any], count: int) -> Mapping[str, Any]:
    """Prefer the checkpoint's word, which older releases spelled in capitals."""
    candidates = [meta.get("dataset_meta") or {}, meta]
    with DATASETS.switch_scope_and_registry(None) as registry:
        for part in nested_dicts([settings.get(f"{x}_dataloader") for x in ("train", "test")]):
            if "pipeline" in part:
                stock = getattr(registry.get(part.get("type", "")), "METAINFO", {})
                candidates.append(part.get("metainfo") or stock)
    for candidate in candidates:
        lower = {key.lower(): value for key, value in candidate.items()}
        if len(as_list(lower.get("classes"))) == count:
            return lower
    raise InputError(
        f"The model has {count} classes, but neither checkpoint nor config names that many. Set "
        "train_dataloader.dataset.metainfo=dict(classes=[...]) in the config."
    )


def _pipelines(settings: Settings, source: object) -> tuple[list[Settings], list[Settings]]:
    loaders = [settings.get(f"{split}_dataloader") for split in ("test", "val")]
    test = settings.get("test_pipeline") or first_pipeline(loaders)
    if not test:
        raise InputError(f"{source} has no test_pipeline. Give the config that trained the model.")
    read, *resize, pack = test = unlabelled_pipeline(test)
    flip = dict(type="RandomFlip", prob=0.5)
    train = first_pipeline(settings.get("train_dataloader"))
    # A wrapper that mixes images leaves its data set only the loading.
    if not train or not train[-1]["type"].startswith("Pack"):
        train = [read, dict(type="LoadAnnotations"), *resize, flip, dict(type=pack["type"])]
    labels = dict(type="LoadAnnotations")
    return [labels if t["type"] == labels["type"] else t for t in stock_pipeline(train)], test


def open_model(config: ConfigSource, checkpoint: str | Path) -> Trained:
    """Read a stock model, or a step's. Neither file is changed."""
    cfg = copy.deepcopy(config) if isinstance(config, Config) else read_config(config)
    saved = read_checkpoint(checkpoint)
    meta = saved.get("meta") or {}
    if "mmcil_version" in meta:
        check_format(meta.get("format"), checkpoint)
    settings = _plain_settings(cfg)
    if "scenario" in settings:
        raise InputError(f"{cfg.filename} describes a whole run. Give a step's {CONFIG_FILE}.")
    # A step that ends with a pass over the data has no training pipeline of its own.
    run_config = Path(cfg.filename or "").resolve().parent.parent / RUN_CONFIG
    if "step" in meta and "train_dataloader" not in settings and run_config.is_file():
        settings["train_dataloader"] = read_config(run_config).to_dict()["train_dataloader"]
    open_task(settings)
    weights = saved.get("state_dict", saved)
    consume_prefix_in_state_dict_if_present(weights, "module.")
    take_method_state(weights)
    clear_pretrained(settings["model"])
    kind = KINDS[settings["default_scope"]]
    trained = getattr(import_module(f"mmcil.deploy.{kind.lower()}"), kind)(
        Path(checkpoint),
        settings["model"],
        weights,
        [],
        [],
        *_pipelines(settings, cfg.filename),
        imports=as_list((settings.get("custom_imports") or {}).get("imports")),
        batch_size=(settings.get("train_dataloader") or {}).get("batch_size", 2),
        carried=saved.get(CARRIED, {}),
        smoke=bool(meta.get("smoke")),
    )
    trained.make_stock()
    described = _dataset_meta(settings, meta, trained.class_count())
    trained.classes = [str(name) for name in described["classes"]]
    colours = described.get("palette")
    if not isinstance(colours, (list, tuple)) or len(colours) < len(trained.classes):
        colours = [None] * len(trained.classes)
    trained.palette = filled_palette(colours[: len(trained.classes)], bool(trained.background()))
    return trained


def open_folder(path: str | Path) -> Trained:
    """Read an export, a step, or a run's last finished step."""
    folder = Path(path).expanduser()
    if (folder / RESULTS).is_file():
        results = read_record(folder / RESULTS)
        last = results["steps"][-1]["step"]
        if last + 1 < results["planned_steps"]:
            print(f"Note: {folder} is unfinished, so this is its step {last}.")
        folder = step_folder(folder, last)
    for name in (WEIGHTS_FILE, FINAL):
        if (folder / name).is_file() and (folder / CONFIG_FILE).is_file():
            return open_model(folder / CONFIG_FILE, folder / name)
    raise InputError(
        f"{path} holds no model. Give a run's folder with a finished step, a step's folder, or "
        f"a folder with {CONFIG_FILE} and {WEIGHTS_FILE}."
    )
