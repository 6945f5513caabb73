"""Carries weights from one step to the next, and grows the classifiers."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, TASK_UTILS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.checkpoints import unwrapped
from mmcil.errors import InputError

Init = Callable[[nn.Conv2d, int], None]
"""Sets a grown classifier's rows in place, given the number of old ones."""


@TASK_UTILS.register_module()
class BackgroundInit:
    """Eq. 3.8 and 3.9: new classes start as copies of background, and share its probability.

    Old foreground probabilities stay exactly as they were.
    """

    needs_background = True

    def __call__(self, classifier: nn.Conv2d, old_classes: int) -> None:
        assert classifier.bias is not None
        sharers = classifier.out_channels - old_classes + 1
        classifier.weight[old_classes:] = classifier.weight[0]
        classifier.bias[0] -= math.log(sharers)
        classifier.bias[old_classes:] = classifier.bias[0]


@torch.no_grad()
def load_grown(model: nn.Module, weights: Mapping[str, Tensor], init: Init | None = None) -> None:
    """Load every tensor strictly. A ``conv_seg`` with more classes keeps its further rows."""
    state, grown = dict(weights), {}
    for name, module in model.named_modules():
        old = weights.get(f"{name}.weight")
        if name.endswith("conv_seg") and old is not None and len(old) < len(module.weight):
            if old.shape[1:] != module.weight.shape[1:]:
                continue
            grown[module] = len(old)
            for kind, parameter in module.named_parameters():
                rows = weights[f"{name}.{kind}"].to(parameter)
                state[f"{name}.{kind}"] = torch.cat([rows, parameter[len(old) :]])
    model.load_state_dict(state)
    for classifier, old_classes in grown.items():
        if init is not None:
            init(classifier, old_classes)


@HOOKS.register_module()
class StepTransitionHook(Hook):
    """Starts a segmentor from a checkpoint that may have fewer classes.

    ``load_from`` would leave the whole of a grown classifier random. This hook also works on a
    stock ``EncoderDecoder``.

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
        try:
            load_grown(unwrapped(runner.model), saved.get("state_dict", saved), self.init)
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
