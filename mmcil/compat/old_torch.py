"""Fallbacks for torch 2.1 to 2.5, the releases for which compiled mmcv was built."""

import pickle
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from mmengine.utils import digit_version

MODERN = digit_version(torch.__version__)[:2] >= (2, 6)
"""Whether torch has a safe, extensible ``weights_only``, and fused optimisers on the CPU."""

TENSOR_PARTS = {
    "collections": ("OrderedDict", "Counter"),
    "_codecs": ("encode",),
    "__builtin__": ("set",),
    "torch": ("Size", "device"),
    "torch._utils": ("_rebuild_tensor_v2", "_rebuild_parameter"),
}


def grad_scaler(device: str) -> Any:
    """Return a ``GradScaler``. On old torch it only acts on a GPU."""
    return torch.amp.GradScaler(device) if MODERN else torch.cuda.amp.GradScaler()


def autocasts_on_cpu() -> bool:
    return torch.is_autocast_enabled("cpu") if MODERN else torch.is_autocast_cpu_enabled()


def restricted_load(path: Path, map_location: Any, further: Mapping[str, Any]) -> Any:
    """Unpickle only tensors and ``further`` globals. Old ``weights_only`` has CVE-2025-32434."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            full_name = f"{module.replace('__builtin__', 'builtins')}.{name}"
            if full_name in further:
                return further[full_name]
            if name in TENSOR_PARTS.get(module, ()):
                return super().find_class(module, name)
            raise pickle.UnpicklingError(f"Unsupported global: GLOBAL {full_name}")

    # torch.load would unpack a tar file, and run a TorchScript archive.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("Unsupported global: GLOBAL torch.jit.load")
    elif tarfile.is_tarfile(path):
        raise pickle.UnpicklingError("A tar file")
    module = SimpleNamespace(
        __name__=__name__, Unpickler=Unpickler, load=lambda file, **_: Unpickler(file).load()
    )
    return torch.load(path, map_location, pickle_module=module, weights_only=False)
