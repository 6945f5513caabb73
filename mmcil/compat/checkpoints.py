"""Reads checkpoints without running their code, from disk, a URL or the Hugging Face Hub.

``mmengine.runner.checkpoint.load_from_local`` leaves ``weights_only`` to torch's default, which
rejects mmengine's own files on torch 2.6 and later, and unpickles anything before that.
"""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import mmengine.runner.checkpoint
import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from mmcil.compat import old_torch
from mmcil.errors import InputError

HUB_PREFIX = "hf://"


class DamagedCheckpointError(InputError):
    """A checkpoint file is cut short or is not a checkpoint."""


def _history_statistic(owner: object, name: str) -> Any:
    """Stand in for ``getattr``, allowing only the statistics that ``HistoryBuffer`` pickles."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError("Unsupported global: GLOBAL getattr")
    return getattr(HistoryBuffer, name)


def _mmengine_globals() -> dict[str, Any]:
    """Return the globals that stock checkpoints need for log buffers, configs and arrays."""
    builders: list[Any] = [np.zeros(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    types = (HistoryBuffer, np.ndarray, np.dtype, *dtypes)
    return {
        **{f"{kind.__module__}.{kind.__qualname__}": kind for kind in types},
        **{f"numpy.{c}.multiarray.{b.__name__}": b for b in builders for c in ("core", "_core")},
        "builtins.getattr": _history_statistic,
        "mmengine.config.config.ConfigDict": OrderedDict,
    }


def _load(path: Path, map_location: Any) -> Any:
    if not old_torch.MODERN:
        return old_torch.restricted_load(path, map_location, _mmengine_globals())
    with torch.serialization.safe_globals([(x, name) for name, x in _mmengine_globals().items()]):
        return torch.load(path, map_location=map_location, weights_only=True)


def read_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """Load tensors and plain data from a local file, and refuse anything else."""
    path = Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f"The weights file {path} does not exist. Check the path.")
    try:
        content = _load(path, map_location)
    except PermissionError:
        raise
    except Exception as error:  # A damaged file can fail in any way inside the unpickler.
        if code := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(
                f"{path} was refused: loading it would run code ({code[1]}). "
                "Use a checkpoint that holds only tensors and plain data."
            ) from error
        raise DamagedCheckpointError(
            f"{path} is damaged or is not a checkpoint. Copy or download it again."
        ) from error
    if not isinstance(content, dict):
        raise InputError(
            f"{path} holds a {type(content).__name__}, and not weights by name. "
            "Give a checkpoint that a training wrote."
        )
    return content


def load_from_hub(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Load ``hf://owner/model``. timm's ResNets have the key names of OpenMMLab's."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        path = hf_hub_download(filename.removeprefix(HUB_PREFIX), "model.safetensors")
    except Exception as error:  # The client's errors share no base class.
        raise InputError(
            f"Cannot fetch the weights {filename} ({type(error).__name__}). Check the name and "
            "the connection, or set model.backbone.init_cfg.checkpoint to a local file."
        ) from error
    return load_file(path)


def load_from_disk(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Load a local file for mmengine, which passes ``map_location=None`` by default."""
    return read_checkpoint(filename, map_location or "cpu")


def load_from_url(
    url: str, model_dir: str | None = None, map_location: Any = "cpu", progress: bool = True
) -> dict[str, Any]:
    """Download into torch's cache and load safely. ``torch.hub``'s loader unpickles anything."""
    folder = model_dir or Path(torch.hub.get_dir(), "checkpoints")
    path = Path(folder, Path(urlparse(url).path).name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), progress=progress)
    return load_from_disk(str(path), map_location)


def register_loaders() -> None:
    """Make every mmengine ``load_from`` and ``init_cfg`` use the loaders above."""
    CheckpointLoader.register_scheme("", load_from_disk, force=True)
    CheckpointLoader.register_scheme(HUB_PREFIX, load_from_hub, force=True)
    # mmengine calls this for https://, open-mmlab:// and torchvision:// checkpoints.
    mmengine.runner.checkpoint.load_url = load_from_url
