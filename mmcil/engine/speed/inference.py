"""Applies the speed options to a network that no longer trains."""

from typing import Any

import torch
from torch import Tensor, nn

from mmcil.engine.speed.block_compiler import BlockCompiler
from mmcil.engine.speed.convolution import use_cpu_convolutions
from mmcil.engine.speed.folding import folded
from mmcil.engine.speed.options import DTYPES, Speed
from mmcil.engine.speed.precision import Float32Layer


def optimise_for_inference(network: Any, speed: Speed, image: Tensor) -> Any:
    """Return a faster form of a frozen model. The ``(1, 3, H, W)`` image checks the folding."""
    if speed.fold_teacher:
        network = folded(network, lambda form: form.probe(image)).requires_grad_(False)
    if speed.channels_last:
        network.to(memory_format=torch.channels_last)
    if speed.cpu_convolutions:
        use_cpu_convolutions(network)
    # Autocast would convert frozen weights again in every iteration.
    outputs = [layer for layer in network.modules() if isinstance(layer, Float32Layer)]
    exempt = {module for layer in outputs for module in layer.modules()}
    for module in (x for part in network.mixed_precision_parts() for x in part.modules()):
        if isinstance(module, (nn.Conv2d, nn.Linear)) and module not in exempt:
            module.to(DTYPES[speed.precision])
    if speed.compile_network is True:
        BlockCompiler(network.backbone, "the teacher")
    return network
