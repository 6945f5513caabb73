"""Ways to set a grown classifier's new rows."""

import math
from collections.abc import Sequence
from typing import Any

from mmseg.registry import TASK_UTILS

from mmcil.errors import InputError


@TASK_UTILS.register_module()
class BackgroundInit:
    """Eq. 3.8 and 3.9: new classes start as copies of background, and share its probability.

    It sets rows of a ``(C, D, 1, 1)`` weight and a ``(C,)`` bias.

    Old foreground probabilities stay exactly as they were.
    """

    needs_background = True

    def __call__(self, classifier: Any, old_classes: int) -> None:
        if getattr(classifier, "bias", None) is None:
            raise InputError("BackgroundInit needs a linear classifier. Set method.init=None.")
        sharers = classifier.out_channels - old_classes + 1
        classifier.weight[old_classes:] = classifier.weight[0]
        classifier.bias[0] -= math.log(sharers)
        classifier.bias[old_classes:] = classifier.bias[0]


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
