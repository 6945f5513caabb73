"""Loads a teacher's weights, and makes the frozen network fast."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.speed.block_compiler import BlockCompiler
from mmcil.engine.speed.convolution import use_cpu_convolutions
from mmcil.engine.speed.folding import folded
from mmcil.engine.speed.options import DTYPES, Speed
from mmcil.engine.speed.precision import Float32Layer
from mmcil.errors import InputError


def teacher_weights(checkpoint: str, classifier: str) -> dict[str, Tensor]:
    """Return a checkpoint's tensors, which must include the one named ``classifier``."""
    saved = read_checkpoint(checkpoint)
    weights = saved.get("state_dict", saved)
    if classifier not in weights:
        raise InputError(
            f"The teacher {checkpoint} has no {classifier}. Give the weights of this kind of model."
        )
    return weights


def load_weights(teacher: nn.Module, weights: Mapping[str, Tensor], checkpoint: str) -> None:
    """Load, strictly, the tensors of the parts that the teacher has."""
    parts = tuple(f"{name}." for name, _ in teacher.named_children())
    try:
        teacher.load_state_dict({k: v for k, v in weights.items() if k.startswith(parts)})
    except RuntimeError as error:
        raise InputError(f"{checkpoint} does not fit the teacher's model. {error}") from error


def made_fast(teacher: Any, speed: Speed, probe: Callable[[Any], Sequence[Tensor]]) -> Any:
    """Apply the speed keys to a frozen network. ``probe`` runs all its layers once."""
    if speed.fold_teacher:
        teacher = folded(teacher, probe).requires_grad_(False)
    if speed.channels_last:
        teacher.to(memory_format=torch.channels_last)
    if speed.cpu_convolutions:
        use_cpu_convolutions(teacher)
    # Autocast would convert frozen weights again in every iteration.
    outputs = [layer for layer in teacher.modules() if isinstance(layer, Float32Layer)]
    exempt = {module for layer in outputs for module in layer.modules()}
    for module in teacher.modules():
        if isinstance(module, (nn.Conv2d, nn.Linear)) and module not in exempt:
            module.to(DTYPES[speed.precision])
    if speed.compile_network is True:
        BlockCompiler(teacher.backbone, "the teacher")
    return teacher
