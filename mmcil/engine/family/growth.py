"""Carries weights from one step to the next, and grows the class-dependent tensors."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, TASK_UTILS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.family.axes import ClassAxes
from mmcil.engine.family.base import find_family
from mmcil.engine.training.checkpoints import take_method_state, unwrapped
from mmcil.errors import InputError

Init = Callable[[Any, int], None]
"""Sets a grown layer's rows in place, given the layer and how many rows the old classes have."""


def class_axes(runner: Any) -> ClassAxes:
    """Return the class axes of a Runner's model, which may be a stock one."""
    if (axes := getattr(unwrapped(runner.model), "class_axes", None)) is not None:
        return axes
    config = runner.cfg.model.to_dict()
    return find_family(config, runner.default_scope.scope_name, or_unknown=True).class_axes(config)


@torch.no_grad()
def load_grown(
    model: Any,
    weights: Mapping[str, Tensor],
    init: Init | None = None,
    axes: ClassAxes | None = None,
) -> None:
    """Load the weights of a model with fewer classes, strictly. The new classes keep their rows.

    Two kinds of tensor may be missing: the losses' own, and those of a module whose
    ``starts_fresh`` attribute is true.

    Args:
        model: The model to load into.
        weights: The earlier model's ``state_dict``.
        init: Sets the new rows of each layer that grew.
        axes: What :func:`class_axes` returns. Only a stock model needs them.
    """
    state, own = dict(weights), model.state_dict()
    offered = take_method_state(state)
    for key, tensor in take_method_state(own).items():
        fits = key in offered and offered[key].shape == tensor.shape
        state[key] = offered[key] if fits else tensor
    for name, module in model.named_modules():
        if getattr(module, "starts_fresh", False):
            state = module.state_dict(prefix=f"{name}.") | state
    resized = [key for key in own if key in state and state[key].shape != own[key].shape]
    if axes is None and resized:
        if not hasattr(model, "class_axes"):
            raise InputError("load_grown needs axes=class_axes(runner) to grow a stock model.")
        axes = model.class_axes
    grown: dict[nn.Module, int] = {}
    for key in resized:
        if axes and (axis := axes.get(key)) and axis.grows(state[key], own[key]):
            if init is not None and (axis.dim, axis.groups) != (0, 1):
                raise InputError(f"The classes are not the rows of {key}. Set method.init=None.")
            grown[model.get_submodule(key.rpartition(".")[0])] = (
                axis.classes(state[key]) * axis.rows
            )
            state[key] = axis.copy_old(state[key].to(own[key]), own[key].clone())
    model.load_state_dict(state)
    for layer, old_rows in grown.items():
        if init is not None:
            init(layer, old_rows)


@HOOKS.register_module()
class StepTransitionHook(Hook):
    """Starts a model from a checkpoint that may have fewer classes.

    ``load_from`` would leave the whole of a grown classifier random. This hook also works on a
    stock segmentor or detector.

    Args:
        checkpoint: The earlier model's weights.
        init: How the new rows are set. By default they keep the head's own initialisation.
    """

    priority = "HIGHEST"

    def __init__(self, checkpoint: str, init: Mapping[str, Any] | None = None) -> None:
        self.checkpoint = checkpoint
        self.init = None if init is None else TASK_UTILS.build(init)

    def _load(self, runner: Any) -> None:
        saved = read_checkpoint(self.checkpoint)
        weights = {**saved.get("state_dict", saved), **saved.get("method_state", {})}
        try:
            load_grown(unwrapped(runner.model), weights, self.init, class_axes(runner))
        except RuntimeError as error:
            raise InputError(f"{self.checkpoint} does not fit the model. {error}") from error

    def before_train(self, runner: Any) -> None:
        # Any earlier, init_weights() would overwrite it; on a resume the weights are later ones.
        if runner.iter == 0:
            self._load(runner)

    def before_test(self, runner: Any) -> None:
        # A pass over the data starts here too, but a test of given weights must keep them.
        if not runner.cfg.get("load_from") and not runner.cfg.get("train_cfg"):
            self._load(runner)
