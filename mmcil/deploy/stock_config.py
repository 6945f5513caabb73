"""Reads what ``extend`` needs from a user's stock config: its classes and its pipelines."""

from collections.abc import Mapping
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS

from mmcil.engine.config.from_stock import with_registered_names
from mmcil.engine.config.pipelines import first_pipeline, stock_pipeline, unlabelled_pipeline
from mmcil.engine.config.stock import as_list, nested_dicts
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError

FORMER_TRANSFORMS = {"Collect", "DefaultFormatBundle"}
"""Every pipeline had one of these before mmengine."""


def plain_settings(cfg: Config) -> Settings:
    """Return a model's config as plain dicts, or refuse one from before mmengine."""
    if not isinstance(cfg.get("model"), dict):
        raise InputError(f"{cfg.filename} has no model. Give the config that trained the weights.")
    settings = with_registered_names(cfg)
    scope = settings["default_scope"]
    types = {str(part.get("type")) for part in nested_dicts(settings)}
    if types & FORMER_TRANSFORMS or any("samples_per_gpu" in x for x in nested_dicts(settings)):
        old, new = ("0.x", "1.x") if scope == "mmseg" else ("2.x", "3.x")
        raise InputError(
            f"{cfg.filename} is a config from {scope} {old}. Migrate it to {new}, as that "
            "toolbox's migration guide describes. The checkpoint can usually stay as it is."
        )
    if settings.get("data_preprocessor"):
        settings["model"].setdefault("data_preprocessor", settings["data_preprocessor"])
    return settings


def _classes_and_palette(meta: Mapping[str, Any]) -> Settings:
    """Read ``classes`` and ``palette``. Accept upper-case keys, and a lone string as one class."""
    lower = {key.lower(): value for key, value in meta.items()}
    classes = [str(name) for name in as_list(lower.get("classes"))]
    return dict(classes=classes, palette=lower.get("palette"))


def named_classes(
    settings: Settings, meta: Mapping[str, Any], count: int, one_sigmoid: bool
) -> Settings:
    """Return the ``classes`` and ``palette``, from the checkpoint if it has them.

    A stock data set's own names count only if nothing else gives any.
    """
    given, stock = [meta.get("dataset_meta") or {}, meta], []
    with DATASETS.switch_scope_and_registry(None) as registry:
        for part in nested_dicts([settings.get(f"{x}_dataloader") for x in ("train", "test")]):
            if "pipeline" in part:
                given.append(part.get("metainfo") or {})
                stock.append(getattr(registry.get(part.get("type", "")), "METAINFO", {}))
    own, usual = (
        [x for x in map(_classes_and_palette, group) if x["classes"]] for group in (given, stock)
    )
    for candidate in own or usual:
        if one_sigmoid and len(candidate["classes"]) == 1:
            return dict(classes=["background", *candidate["classes"]], palette=None)
        if len(candidate["classes"]) == count:
            return candidate
    found = len((own or usual)[0]["classes"]) if own or usual else 0
    spare = " Give each spare output a name of its own, such as unused_1." * (0 < found < count)
    raise InputError(
        f"The model has {count} outputs for classes, but checkpoint and config name {found}. Set "
        f"train_dataloader.dataset.metainfo=dict(classes=[...]) in the config.{spare}"
    )


def pipelines(
    settings: Settings, source: object, notes: list[str]
) -> tuple[list[Settings], list[Settings]]:
    """Return the training and the test pipeline, and note if the first is not the config's."""
    loaders = [settings.get(f"{split}_dataloader") for split in ("test", "val")]
    test = settings.get("test_pipeline") or first_pipeline(loaders)
    if not test:
        raise InputError(f"{source} has no test_pipeline. Give the config that trained the model.")
    read, *resize, pack = test = unlabelled_pipeline(test)
    labels, train = dict(type="LoadAnnotations"), first_pipeline(settings.get("train_dataloader"))
    # Inside a wrapper that mixes images, the data set's own pipeline only loads.
    if not train or not train[-1]["type"].startswith("Pack"):
        train = [read, labels, *resize, dict(type="RandomFlip", prob=0.5), dict(type=pack["type"])]
        parts = nested_dicts(settings.get("train_dataloader"))
        theirs = [step["type"] for part in parts for step in part.get("pipeline") or ()]
        lost = [name for name in theirs if name not in {step["type"] for step in train}]
        cause = f"cannot keep {', '.join(lost)}" if lost else "found no training pipeline"
        notes.append(f"mmcil {cause} in {source}. It trains with the test pipeline and flips.")
    return [labels if t["type"] == labels["type"] else t for t in stock_pipeline(train)], test
