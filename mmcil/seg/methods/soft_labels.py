"""The parts of ``extend``'s recipes for segmentors. They are not in the thesis."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS, TASK_UTILS
from torch import Tensor

from mmcil import functional
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.functional import Strip
from mmcil.seg.methods.losses import PixelLoss


@MODELS.register_module()
class UnlabelledDistillationLoss(PixelLoss):
    """Eq. 3.5 on ``(B, K, h, w)`` teacher logits, wherever the labels name no class.

    At weight 1 it adds up with Eq. 3.3 to one cross-entropy: against the label where there is
    one, and against the teacher's probabilities elsewhere. It is not in the thesis.

    Args:
        has_background: Whether label 0 is background, which names no class.
        **kwargs: ``loss_weight`` and ``loss_name``.
    """

    needs_teacher = True

    def __init__(self, has_background: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first_exact = int(has_background)

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.distillation(strip, self.first_exact)


@MODELS.register_module()
class CautiousDistillationLoss(PixelLoss):
    """Eq. 3.7 on ``(B, K, h, w)`` teacher logits, except where the labels name an old class.

    Where the teacher mistakes a new object for an old class, that class stays a close second,
    so the new class does not take over the old class's real objects. Unlike
    :class:`UnbiasedDistillationLoss` it is not divided by ``K``, so one weight suits any model.
    """

    needs_teacher = True
    needs_background = True

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.unbiased_distillation(strip, old_labels=True)


@TASK_UTILS.register_module()
class MeanInit:
    """New ``(D,)`` rows start as the mean of the old ones, so they change no prediction."""

    def __call__(self, classifier: Any, old_classes: int) -> None:
        for parameter in classifier.parameters(recurse=False):
            parameter[old_classes:] = parameter[:old_classes].mean(0)


@TASK_UTILS.register_module()
class HostInit:
    """Each new ``(D,)`` row starts as a copy of an old one, with a bias that is lower by 1.

    It changes no prediction. Like :class:`BackgroundInit`, it starts a new class just behind the
    class that its objects were taken for, but it needs no background.

    Args:
        hosts: The old channel for each new class. ``extend`` finds them.
    """

    def __init__(self, hosts: Sequence[int] = ()) -> None:
        self.hosts = list(hosts)

    def __call__(self, classifier: Any, old_classes: int) -> None:
        for parameter in classifier.parameters(recurse=False):
            parameter[old_classes:] = parameter[self.hosts]
        classifier.bias[old_classes:] -= 1


@HOOKS.register_module()
class NewClassPriorHook(Hook):
    """Lowers the new classes' ``(C,)`` biases when training ends. It is not in the thesis.

    Images that were chosen for a class make it seem more common than it is. A classifier without
    biases is left as it is.

    Args:
        old_classes: Rows of the previous model.
        shift: How far to lower the biases: one number, or one for each new class.
    """

    def __init__(self, old_classes: int, shift: float | Sequence[float]) -> None:
        self.old_classes, self.shift = old_classes, shift

    @torch.no_grad()
    def apply(self, model: Any) -> None:
        """Lower a segmentor's biases."""
        if (bias := getattr(model.classifier, "bias", None)) is not None:
            bias[self.old_classes :] -= bias.new_tensor(self.shift)

    def after_train(self, runner: Any) -> None:
        self.apply(unwrapped(runner.model))
