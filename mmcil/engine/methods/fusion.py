"""After a step, moves the weights back towards the previous model."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.family.axes import ClassAxes
from mmcil.engine.family.growth import class_axes, load_grown
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.errors import InputError


@torch.no_grad()
def fuse(
    model: nn.Module, previous: Mapping[str, Tensor], alpha: float, axes: ClassAxes | None = None
) -> None:
    """Do the work of :class:`WeightFusionHook` on a model, given the previous one's weights."""
    trained = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    load_grown(model, previous, axes=axes)
    for key, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(trained[key], alpha)


@HOOKS.register_module()
class WeightFusionHook(Hook):
    """Replaces every tensor that the previous model has too by ``(1 - a) old + a new``.

    Normalisation statistics are included. The new classes' rows stay as they were trained.

    Args:
        previous_checkpoint: The previous step's weights.
        old_classes: The number of classes of the previous model.
        classes: The number of classes in this step.
        alpha: ``a``. By default, ``sqrt(new classes / all classes)``.
    """

    def __init__(
        self, previous_checkpoint: str, old_classes: int, classes: int, alpha: float | None = None
    ) -> None:
        self.previous_checkpoint = previous_checkpoint
        self.alpha = math.sqrt(1 - old_classes / classes) if alpha is None else alpha
        if not previous_checkpoint:
            raise InputError("WeightFusionHook needs a previous model, which step 0 lacks.")
        if not 0 <= self.alpha <= 1:
            raise InputError(f"alpha of WeightFusionHook is {alpha}. Give a share from 0 to 1.")

    def after_train(self, runner: Any) -> None:
        previous = read_checkpoint(self.previous_checkpoint)["state_dict"]
        fuse(unwrapped(runner.model), previous, self.alpha, class_axes(runner))
