"""Compiles a backbone block by block.

Blocks of one shape share their compiled code, so this takes a fraction of the time that a whole
network would. Each is also small enough to be compared with its plain form in 16 bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from mmcil.compat import private
from mmcil.functional.compiling import Compiler, tensors_in

CONTAINERS = (nn.Sequential, nn.ModuleList)
KEPT_ACTIVATIONS = 0.25
"""With ``recompute``, the share of a block's activations that is stored for the backward pass."""


def blocks_of(network: nn.Module, listed: bool = False) -> list[nn.Module]:
    """Return the innermost modules that stand in a list and consist of several layers."""
    is_list = isinstance(network, CONTAINERS)
    inner = [block for child in network.children() for block in blocks_of(child, is_list)]
    is_block = listed and not is_list and len([*network.children()]) > 1
    return inner or [network] * is_block


class BlockCompiler(Compiler):
    """Compiles each of a network's blocks for the first size that it meets."""

    # Rounding flips a few ReLUs, which changes gradients much more than values.
    tolerances = (0.03, 0.25)

    def __init__(self, network: nn.Module, subject: str, recompute: bool = False) -> None:
        blocks = blocks_of(network)
        super().__init__(subject, most_shapes=len(blocks))
        self.recompute = recompute
        self.trains = any(parameter.requires_grad for parameter in network.parameters())

        def forward(block: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if self.trains and not torch.is_grad_enabled():
                return type(block).forward(block, *args, **kwargs)
            return self(type(block).forward, block, *args, **kwargs)

        for block in blocks:
            block.forward = MethodType(forward, block)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # Dropout must draw the same numbers in both forms.
        options: Any = {"fallback_random": True}
        return torch.compile(function, dynamic=False, fullgraph=True, options=options)

    @contextmanager
    def settings(self) -> Iterator[None]:
        budget = KEPT_ACTIVATIONS if self.recompute else 1.0
        with super().settings(), private.activation_budget(budget):
            yield

    def refusal(self, block: nn.Module, *args: Any, **kwargs: Any) -> str | None:
        if any(isinstance(x, nn.SyncBatchNorm) and x.training for x in block.modules()):
            return "SyncBN cannot be compiled"
        return None

    def probe(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Return a block's outputs and gradients, and leave its statistics as they were."""
        block, *inputs = args
        inputs = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
        buffers = [(buffer, buffer.clone()) for buffer in block.buffers()]
        sources = [x for x in (*tensors_in(inputs), *block.parameters()) if x.requires_grad]
        devices = {x.device for x in tensors_in(inputs) if x.is_cuda}
        try:
            with torch.random.fork_rng(devices):
                outputs = [*tensors_in(function(block, *inputs, **kwargs))]
                learning = [x for x in outputs if x.requires_grad]
                if not learning:
                    return outputs, []
                # Small enough for sums over all pixels to fit in fp16.
                upstream = [torch.randn_like(x).mul_(0.01) for x in learning]
                gradients = torch.autograd.grad(learning, sources, upstream, materialize_grads=True)
                return [x.detach() for x in outputs], gradients
        finally:
            for buffer, before in buffers:
                buffer.data.copy_(before)
