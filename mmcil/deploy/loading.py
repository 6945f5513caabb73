"""Reads a trained model from a config and a checkpoint, or from one of mmcil's folders."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.nn.modules.utils import consume_prefix_in_state_dict_if_present

from mmcil.compat import read_checkpoint
from mmcil.data.pictures import filled_palette
from mmcil.deploy.pretrained import WEIGHTS_FILE, PretrainedModel
from mmcil.deploy.stock_config import named_classes, pipelines, plain_settings
from mmcil.engine.config.loading import ConfigSource, read_config
from mmcil.engine.config.resolve import open_task
from mmcil.engine.config.stock import as_list, clear_pretrained
from mmcil.engine.family.base import find_family
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.run.workdir import RUN_CONFIG
from mmcil.engine.training.carried import read_carried
from mmcil.engine.training.checkpoints import FINAL, take_method_state
from mmcil.errors import InputError
from mmcil.files import RESULTS, check_format, read_record, step_folder

KINDS = {"mmseg": "Segmentor", "mmdet": "Detector"}


def _weights(saved: Mapping[str, Any], source: str | Path) -> dict[str, Tensor]:
    """Return the tensors by name, under whichever key a training has saved them."""
    for own in (saved.get("state_dict"), saved.get("model"), saved):
        if isinstance(own, dict) and own and all(isinstance(x, Tensor) for x in own.values()):
            consume_prefix_in_state_dict_if_present(own, "module.")
            return own
    raise InputError(
        f"{source} has no weights under state_dict or model, or at its top. It holds "
        f"{', '.join(map(str, [*saved][:5]))}. Give a checkpoint of mmseg's or mmdet's."
    )


def open_model(config: ConfigSource, checkpoint: str | Path) -> PretrainedModel:
    """Read a stock model or the model of a step. Neither file is changed."""
    cfg = read_config(config)
    saved = read_checkpoint(checkpoint)
    meta = saved.get("meta") or {}
    if "mmcil_version" in meta:
        check_format(meta.get("format"), checkpoint)
    settings = plain_settings(cfg)
    if "scenario" in settings:
        raise InputError(f"{cfg.filename} describes a whole run. Give a step's {CONFIG_FILE}.")
    # A step that ends with a pass over the data has no training pipeline of its own.
    run_config = Path(cfg.filename or "").resolve().parent.parent / RUN_CONFIG
    if "step" in meta and "train_dataloader" not in settings and run_config.is_file():
        settings["train_dataloader"] = read_config(run_config).to_dict()["train_dataloader"]
    open_task(settings)
    weights, carried = _weights(saved, checkpoint), read_carried(checkpoint, saved)
    notes: list[str] = []
    take_method_state(weights)
    clear_pretrained(settings["model"])
    family = find_family(settings["model"], settings["default_scope"])
    one_sigmoid = family.scope == "mmseg" and family.class_count(settings["model"]) == 1
    kind = KINDS[family.scope]
    trained = getattr(import_module(f"mmcil.deploy.{kind.lower()}"), kind)(
        family,
        Path(checkpoint),
        family.stock_config(settings["model"], weights),
        weights,
        [],
        [],
        *pipelines(settings, cfg.filename, notes),
        imports=as_list((settings.get("custom_imports") or {}).get("imports")),
        batch_size=(settings.get("train_dataloader") or {}).get("batch_size", 2),
        carried=carried,
        notes=notes,
        smoke=bool(meta.get("smoke")),
    )
    described = named_classes(settings, meta, family.class_count(trained.model), one_sigmoid)
    trained.classes, colours = described["classes"], described["palette"]
    if not isinstance(colours, (list, tuple)) or len(colours) < len(trained.classes):
        colours = [None] * len(trained.classes)
    trained.palette = filled_palette(colours[: len(trained.classes)], bool(trained.background()))
    return trained


def open_folder(path: str | Path) -> PretrainedModel:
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
