"""Checkpoints that hold only plain data and appear on disk whole or not at all."""

import io
import re
from collections import Counter, OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.fileio import LocalBackend, register_backend
from mmengine.model import BaseTTAModel, is_model_wrapper
from torch import Tensor, nn

from mmcil.compat.checkpoints import DamagedCheckpointError, read_checkpoint
from mmcil.errors import InputError
from mmcil.files import check_format, write_bytes

FINAL = "final.pth"
CARRIED = "carried"
"""The key under which hooks store state for later steps in a final checkpoint."""
_RESUMABLE = re.compile(r"(epoch|iter)_\d+|interrupted")
ATOMIC_BACKEND = {"backend": "mmcil_atomic"}


@register_backend(ATOMIC_BACKEND["backend"], force=True)
class AtomicBackend(LocalBackend):
    """Publishes by rename; ``LocalBackend.put`` writes in place."""

    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_bytes(Path(filepath), obj)


def unwrapped(model: nn.Module) -> Any:
    """Return the model inside a distributed or test-time wrapper."""
    while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
        model = model.get_submodule("module")
    return model


def plain_data(value: Any) -> Any:
    """Convert to CPU tensors and built-in types, which load with ``weights_only=True``."""
    if isinstance(value, Tensor):
        return value.detach().cpu()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, Counter):
        return value
    if isinstance(value, Mapping):
        items = {key: plain_data(item) for key, item in value.items()}
        if not hasattr(value, "_metadata"):
            return items
        # Layers such as mmcv's read their version from here when loading.
        weights: Any = OrderedDict(items)
        weights._metadata = value._metadata
        return weights
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(plain_data, value))
    return value


def take_method_state(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Remove and return the losses' own weights, such as a localiser's. Inference needs none."""
    return {key: weights.pop(key) for key in list(weights) if key.startswith("losses.")}


def publish_weights(runner: Any, path: Path, dataset_meta: Mapping[str, Any]) -> None:
    """Write the model, and whatever its hooks add, without the optimiser."""
    weights = unwrapped(runner.model).state_dict()
    checkpoint = {
        "meta": {"dataset_meta": dataset_meta, "final": True},
        "method_state": take_method_state(weights),
        "state_dict": weights,
    }
    runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
    write_checkpoint(path, checkpoint)


def checkpoint_bytes(checkpoint: Mapping[str, Any]) -> memoryview:
    """Save through memory, since ``torch.save`` reports a full disk without naming the cause."""
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    return buffer.getbuffer()


def write_checkpoint(path: Path, checkpoint: Mapping[str, Any]) -> None:
    """Write a checkpoint atomically."""
    write_bytes(path, checkpoint_bytes(checkpoint))


def check_fit(model: nn.Module, weights: Mapping[str, Tensor], path: str, remedy: str) -> None:
    """Refuse weights that do not match the model. mmengine's ``load_state_dict`` only logs that."""
    expected = model.state_dict()
    misfits = [
        key
        for key in {**expected, **weights}
        if key not in expected or key not in weights or expected[key].shape != weights[key].shape
    ]
    if misfits:
        raise InputError(
            f"{path} does not fit the config's model: {len(misfits)} tensors differ, such as "
            f"{misfits[0]}. {remedy}"
        )


def read_own_checkpoint(path: str | Path) -> dict[str, Any]:
    """Load a checkpoint that mmcil wrote."""
    checkpoint = read_checkpoint(path)
    meta = checkpoint.get("meta", {}) if isinstance(checkpoint, dict) else {}
    if "format" not in meta:
        raise InputError(f"{path} was not written by mmcil. Give a step's {FINAL}.")
    check_format(meta["format"], path)
    return checkpoint


def resumable_checkpoints(folder: Path) -> list[Path]:
    """Return a stage's checkpoints that hold an optimiser, newest first."""
    paths = [path for path in folder.glob("*.pth") if _RESUMABLE.fullmatch(path.stem)]
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


def is_whole(path: Path) -> bool:
    """Return whether a checkpoint exists and can be read. One that would run code is an error."""
    try:
        return path.exists() and bool(read_own_checkpoint(path))
    except DamagedCheckpointError:
        print(f"{path} is damaged, so training resumes from before it.", flush=True)
        return False


def newest_whole_checkpoint(folder: Path) -> Path | None:
    """Return the checkpoint to resume from, passing over damaged ones."""
    return next(filter(is_whole, resumable_checkpoints(folder)), None)
