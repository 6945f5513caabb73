"""All uses of private mmengine, mmseg, mmdet and torch APIs, so upgrades break only this file."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.logging import MessageHub, MMLogger
from mmengine.visualization import Visualizer
from torch import Tensor, nn


def change_class(layer: nn.Module, new_class: type[nn.Module]) -> None:
    """Swap a layer's class in place, keeping its parameters, hooks and references to it."""
    layer.__class__ = new_class


def name_config(cfg: Config, filename: str) -> None:
    """Set the name under which a Runner dumps a config. ``Config.filename`` has no setter."""
    object.__setattr__(cfg, "_filename", filename)


def base_file(name: str, including_file: str | Path) -> Path:
    """Return the file that an entry of ``_base_`` names, such as ``mmseg::pspnet/...``."""
    return Path(Config._get_cfg_path(name, str(including_file))[0]).resolve()


def base_files(path: Path) -> list[Path]:
    """Return the files in an old-style config's ``_base_``."""
    return [base_file(name, path) for name in Config._get_base_files(str(path))]


def is_new_style(path: Path) -> bool:
    """Return whether a config is in mmengine's pure-Python style, with lazy imports."""
    return Config._is_lazy_import(str(path))


def forget_runner(runner: Any) -> None:
    """Drop a Runner's logger, message hub and visualiser, which ``ManagerMixin`` keeps forever."""
    for manager in (MMLogger, MessageHub, Visualizer, type(runner.visualizer)):
        manager._instance_dict.pop(runner.experiment_name, None)


def stop_workers(batches: Any) -> None:
    """End the worker processes of a ``DataLoader``'s iterator."""
    batches._shutdown_workers()


def apply_indices(dataset: Any) -> None:
    """Apply a data set's ``indices`` argument to a ``data_list`` that was set from outside."""
    if dataset._indices is not None:
        dataset.data_list = dataset._get_unserialized_subset(dataset._indices)


def head_levels(head: Any, features: Sequence[Tensor]) -> Any:
    """Return the encoder's level or levels that an mmseg decode head reads."""
    return head._transform_inputs(features)


def box_outputs(roi_head: Any, features: Sequence[Tensor], rois: Tensor) -> dict[str, Tensor]:
    """Return a ``StandardRoIHead``'s ``cls_score``, ``bbox_pred`` and ``bbox_feats``."""
    return roi_head._bbox_forward(features, rois)


def mask_logits(roi_head: Any, features: Sequence[Tensor], rois: Tensor) -> Tensor:
    """Return a ``StandardRoIHead``'s mask logits, from its own RoI extractor for masks."""
    return roi_head._mask_forward(features, rois)["mask_preds"]


def activation_budget(share: float) -> AbstractContextManager[Any]:
    """Make ``torch.compile`` keep only a share of the activations, and compute the rest again."""
    from torch._functorch import config

    return config.patch(activation_memory_budget=share)
