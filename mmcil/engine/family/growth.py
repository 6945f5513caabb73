"""Carries weights from one step to the next, and grows the classifiers."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, TASK_UTILS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.training.checkpoints import take_method_state, unwrapped
from mmcil.errors import InputError

LAST_ROWS = {"conv_seg": 0, "fc_cls": 1, "fc_reg": 0, "conv_logits": 0}
"""The layers that grow, and how many rows stay last: mmdet keeps its background there."""

Init = Callable[[Any, int], None]
"""Sets a grown classifier's rows in place, given the number of old ones."""


@torch.no_grad()
def load_grown(model: nn.Module, weights: Mapping[str, Tensor], init: Init | None = None) -> None:
    """Load every tensor strictly. An output layer with more classes keeps its further rows.

    The losses' own weights are loaded where they fit.
    """
    state, grown = dict(weights), {}
    offered = take_method_state(state)
    for key, own in take_method_state(model.state_dict()).items():
        state[key] = offered[key] if key in offered and offered[key].shape == own.shape else own
    for name, module in model.named_modules():
        old, last = weights.get(f"{name}.weight"), LAST_ROWS.get(name.rpartition(".")[2])
        if last is None or old is None or old.shape[1:] != module.weight.shape[1:]:
            continue
        if len(old) < len(module.weight):
            kept = grown[module] = len(old) - last
            for kind in ("weight", "bias"):
                parameter = getattr(module, kind, None)
                if parameter is None or f"{name}.{kind}" not in weights:
                    continue
                rows = weights[f"{name}.{kind}"].to(parameter)
                fresh = parameter[kept : len(parameter) - last]
                state[f"{name}.{kind}"] = torch.cat([rows[:kept], fresh, rows[kept:]])
    model.load_state_dict(state)
    for classifier, old_classes in grown.items():
        if init is not None:
            init(classifier, old_classes)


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
            load_grown(unwrapped(runner.model), weights, self.init)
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
