"""Translates what OpenMMLab users write in their configs into the keys that mmcil runs on."""

from typing import Any

from mmengine import Config

from mmcil.engine.config.stock import as_list, nested_dicts
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError, check_choice, check_count

UPSTREAM = ("mmseg.", "mmdet.", "mmcv.", "mmengine.", "torch.optim.", "torch.nn.")
NORM_NAMES = {"BatchNorm2d": "BN", "SyncBatchNorm": "SyncBN", "GroupNorm": "GN", "LayerNorm": "LN"}
AMP_PRECISIONS = {None: "auto", "float16": "fp16", "bfloat16": "bf16"}


def scope_of(model: Settings) -> str:
    """Return the toolbox that a model config is for."""
    return "mmseg" if "decode_head" in model else "mmdet"


def with_registered_names(cfg: Config) -> Settings:
    """Return a config as plain dicts that name each upstream part as its registry does.

    A new-style config holds classes in place of names, and sets no ``default_scope``.
    """
    settings = cfg.to_dict()
    scope = scope_of(settings.get("model") or {})
    own = tuple(name for name in UPSTREAM if name == f"{scope}." or name not in UPSTREAM[:2])
    for part in nested_dicts(settings):
        if part.get("_scope_") == scope:
            del part["_scope_"]
        if str(part.get("type")).startswith(own):
            name = part["type"].rpartition(".")[2]
            part["type"] = NORM_NAMES.get(name, name)
    return {**settings, "default_scope": scope} if "model" in settings else settings


def take_model(cfg: Config, stock: Settings) -> Settings:
    """Return the model of a whole stock config, for a run with its own data and schedule."""
    if not isinstance(stock.get("model"), dict):
        raise InputError(f"stock_config {cfg.stock_config} has no model. Give a whole config.")
    if "type" in (cfg.get("model") or {}):
        raise InputError(
            "Both stock_config and a file in _base_ define a model. List only a scenario, a "
            "method and a runtime in _base_."
        )
    model = stock["model"]
    preprocessor = model.get("data_preprocessor") or {}
    if preprocessor.pop("size", None):  # It would pad the scenario's crops to the stock ones.
        preprocessor["size_divisor"] = 1
    if imports := as_list((stock.get("custom_imports") or {}).get("imports")):
        own = as_list((cfg.get("custom_imports") or {}).get("imports"))
        cfg.custom_imports = dict(imports=[*own, *imports])
    return model


def unwrap_stock_parts(section: Any) -> None:
    """Replace ``AmpOptimWrapper`` and ``RepeatDataset`` by the keys that do their work."""
    wrapper = section.get("optim_wrapper") or {}
    if wrapper.get("type") == "AmpOptimWrapper":
        check_choice("optim_wrapper.dtype", dtype := wrapper.get("dtype"), [*AMP_PRECISIONS])
        for key in ("type", "dtype", "loss_scale"):
            wrapper.pop(key, None)
        section["speed"] = {"precision": AMP_PRECISIONS[dtype], **(section.get("speed") or {})}
    loader = section.get("train_dataloader") or {}
    if (loader.get("dataset") or {}).get("type") == "RepeatDataset":
        check_count("train_dataloader.dataset.times", times := loader["dataset"].get("times"))
        loader["sampler"] = {**(loader.get("sampler") or {}), "repeats": times}
        loader["dataset"] = loader["dataset"]["dataset"]
