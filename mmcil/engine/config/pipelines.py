"""Derives the pipelines for new images from those of a data set."""

import copy
from collections.abc import Sequence
from typing import Any

from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.task.base import Settings

LONGEST_ASPECT = 4


def first_pipeline(loader: Any) -> list[Settings] | None:
    """Return the pipeline of a loader's data set, without what wrappers around it add."""
    pipelines = (part.get("pipeline") for part in nested_dicts(loader))
    return next((p for p in pipelines if p and p[0]["type"].startswith("Load")), None)


def _as_stock(transform: Settings) -> list[Settings]:
    kind, size = transform["type"], transform.get("size", 0)
    if kind not in ("CenterSquare", "WarpToSquare", "RandomResizedSquare", "RandomScaledCrop"):
        return [transform]
    scaled = dict(scale=(LONGEST_ASPECT * size, size), keep_ratio=True)
    if kind == "WarpToSquare":
        return [dict(type="Resize", scale=(size, size), keep_ratio=False)]
    if kind == "CenterSquare":
        return [dict(type="Resize", **scaled)]
    resize = dict(type="RandomResize", ratio_range=transform.get("scale", (1.0, 1.4)), **scaled)
    return [resize, dict(type="RandomCrop", crop_size=(size, size))]


def stock_pipeline(pipeline: Sequence[Settings]) -> list[Settings]:
    """Replace mmcil's crops with stock transforms of the same scale."""
    return [stock for transform in copy.deepcopy(pipeline) for stock in _as_stock(transform)]


def unlabelled_pipeline(pipeline: Sequence[Settings]) -> list[Settings]:
    """Return an evaluation pipeline for whole images that have no labels."""
    return [t for t in stock_pipeline(pipeline) if t["type"] != "LoadAnnotations"]
