"""The ``speed`` section of a config, and its defaults for the hardware at hand."""

import ctypes
import platform
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import nn

from mmcil.compat import old_torch
from mmcil.errors import check_choice, check_keys

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# A shorter training would not earn back the time that compiling takes.
COMPILE_FROM_ITERATIONS = {"compile_losses": 500, "compile_network": 2000}


def native_precision() -> str:
    """Return the fastest precision that the hardware computes natively."""
    if torch.cuda.is_available():
        major, _ = torch.cuda.get_device_capability()
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    # oneDNN also reports bf16 where it only emulates it, which is slower than fp32.
    has_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    return "bf16" if has_bf16() else "fp32"


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the system, for the rest of the process.

    Otherwise each iteration on a CPU pays a page fault for every page of its activations.
    """
    if platform.libc_ver()[0] == "glibc" and not torch.cuda.is_available():
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(most_mappings, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)


@dataclass(frozen=True)
class Speed:
    """Ways to train faster that leave the method unchanged. ``docs/performance.md`` has each."""

    precision: str = "auto"
    channels_last: bool = True
    fold_teacher: bool = True
    share_frozen_layers: bool = True
    fused_optimizer: bool = True
    cpu_convolutions: bool = True
    keep_freed_memory: bool = True
    compile_losses: bool | str = "auto"
    compile_network: bool | str = "auto"
    recompute: bool = True

    @classmethod
    def from_config(cls, section: Mapping[str, Any] | None) -> "Speed":
        """Check the section's keys and values."""
        section = section or {}
        defaults = {key.name: key.default for key in fields(cls)}
        check_keys(section, defaults, "speed")
        for key, value in section.items():
            manual = tuple(DTYPES) if key == "precision" else (True, False)
            automatic = ("auto",) if defaults[key] == "auto" else ()
            check_choice(f"speed.{key}", value, (*automatic, *manual))
        return cls(**section)

    def chosen(self, iterations: int = 0) -> "Speed":
        """Replace each ``auto`` with the choice for this hardware and length of training."""
        on_gpu = torch.cuda.is_available()
        # Triton, which torch.compile needs on a GPU, starts at compute capability 7.
        can_compile = on_gpu and old_torch.MODERN and torch.cuda.get_device_capability()[0] >= 7
        automatic: dict[str, Any] = {
            key: can_compile and iterations >= least
            for key, least in COMPILE_FROM_ITERATIONS.items()
        }
        automatic["precision"] = native_precision()
        if not on_gpu and not old_torch.MODERN:
            check_choice("speed.precision on this torch", self.precision, ("auto", "fp32", "bf16"))
        return replace(self, **{k: v for k, v in automatic.items() if getattr(self, k) == "auto"})

    def fitted(self, network: nn.Module) -> "Speed":
        """Drop channels-last on a CPU for a network with a narrow, strided 1x1 convolution.

        With AVX-512, oneDNN's backward pass of such a layer crashes the process.
        """
        narrow = any(
            layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.in_channels < 16
            for layer in network.modules()
            if isinstance(layer, nn.Conv2d)
        )
        crashes = narrow and not torch.cuda.is_available()
        return replace(self, channels_last=False) if crashes else self

    def autocast(self, device: torch.device) -> torch.autocast:
        """Return the context in which networks run."""
        kind = "cuda" if device.type == "cuda" else "cpu"
        if self.precision == "fp32":
            return torch.autocast(kind, enabled=False)
        return torch.autocast(kind, DTYPES[self.precision])
