"""What a pixel loss sees of one strip, and the form that all softmax losses share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmcil.labels import MAX_CLASSES, UNLABELLED

Channels = tuple[tuple[int, int], ...]
"""A set of channels, as ``(start, stop)`` ranges."""


class Mass(NamedTuple):
    """Exponentials of a set of channels, their sum, and the set's log-sum-exp.

    ``parts`` (one per range) and ``total`` share an arbitrary scale; ``log`` is absolute.
    """

    parts: list[Tensor]
    total: Tensor
    log: Tensor


class Strip:
    """``N`` rows of label-resolution pixels. Losses on one strip share its exponentials.

    Attributes:
        logits: ``(N, C, W)``.
        teacher_logits: ``(N, K, W)``, for the first ``K`` classes.
        labels: ``(N, 1, W)`` class indices; 0 wherever ``labelled`` is false.
        labelled: ``(N, 1, W)``, true where the pixel carries a class.
        known: ``(N, 1, W)``, true where it is not ignored: labelled or ``UNLABELLED``.
        pixel_weight: ``(N, 1, W)`` weights for supervised losses, or None.
    """

    def __init__(
        self,
        logits: Tensor,
        teacher_logits: Tensor | None,
        target: Tensor,
        pixel_weight: Tensor | None,
        ignore_index: int,
        bounded: bool,
    ) -> None:
        self.logits = logits
        self.pixel_weight = pixel_weight
        self.known = self.labelled = target != ignore_index
        if logits.shape[1] <= MAX_CLASSES:
            self.labelled = self.known & (target != UNLABELLED)
        self.labels = (target * self.labelled).long()
        self._teacher_logits = teacher_logits
        self._bounded = bounded
        self._exponentials: Tensor | None = None
        self._masses: dict[Channels, Mass] = {}

    @property
    def teacher_logits(self) -> Tensor:
        if self._teacher_logits is None:
            raise ValueError("This loss needs teacher logits, and none were given.")
        return self._teacher_logits

    def teacher_probabilities(self) -> Tensor:
        """Return the teacher's ``(N, K, W)`` softmax."""
        if not self._bounded:
            return self.teacher_logits.softmax(1)
        exponentials = self.teacher_logits.exp()
        return exponentials.mul_(exponentials.sum(1, keepdim=True).reciprocal_())

    def mass(self, channels: Channels) -> Mass:
        """Return the student's exponentials on ``channels``, safe from under- and overflow."""
        if channels not in self._masses:
            ranges = [slice(start, stop) for start, stop in channels]
            peak = None
            if self._bounded:
                if self._exponentials is None:
                    self._exponentials = self.logits.exp()
                parts = [self._exponentials[:, part] for part in ranges]
            else:
                # The set's own peak, not the pixel's: else its sum could round to zero.
                peaks = [self.logits[:, part].amax(1, keepdim=True) for part in ranges]
                peak = torch.stack(peaks).amax(0)
                parts = [(self.logits[:, part] - peak).exp_() for part in ranges]
            total = parts[0].sum(1, keepdim=True)
            for part in parts[1:]:
                total += part.sum(1, keepdim=True)
            log = total.log() if peak is None else total.log() + peak
            self._masses[channels] = Mass(parts, total, log)
        return self._masses[channels]


Term = Callable[[Strip], tuple[Tensor, Tensor]]
"""Maps a strip to its summed loss and that sum's ``(N, C, W)`` gradient."""


def softmax_loss(
    strip: Strip,
    total_weight: Tensor | float,
    *,
    label_weight: Tensor | None = None,
    sets: Sequence[tuple[Channels, Tensor | float]] = (),
    soft: tuple[int, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the sum and gradient of a weighted negative log-likelihood, with q the softmax.

    Per pixel: ``-u log q[label] - sum_j v_j log sum(q[set_j]) - sum_c p_c log q[first + c]``.

    Args:
        strip: The pixels.
        total_weight: ``u + sum_j v_j + sum_c p_c``, which callers know without adding it up.
        label_weight: ``u``, as ``(N, 1, W)``.
        sets: Pairs ``(set_j, v_j)``.
        soft: ``(first, p)``, with ``p`` as ``(N, K, W)``.
    """
    everything = strip.mass(((0, strip.logits.shape[1]),))
    loss = everything.log * total_weight
    gradient = everything.parts[0] * (total_weight / everything.total)
    if label_weight is not None:
        loss -= strip.logits.gather(1, strip.labels) * label_weight
        gradient.scatter_add_(1, strip.labels, -label_weight)
    for channels, weight in sets:
        mass = strip.mass(channels)
        loss -= mass.log * weight
        scale = weight / mass.total
        for (start, stop), part in zip(channels, mass.parts, strict=True):
            gradient[:, start:stop].addcmul_(part, scale, value=-1)
    if soft is not None:
        first, probabilities = soft
        covered = slice(first, first + probabilities.shape[1])
        loss -= (strip.logits[:, covered] * probabilities).sum(1, keepdim=True)
        gradient[:, covered].sub_(probabilities)
    return loss.sum(), gradient


def differentiate(strip: Strip, loss: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """Return the sum and gradient of any per-pixel ``loss`` of the strip's logits."""
    gradient, value = torch.func.grad_and_value(lambda logits: loss(logits).sum())(strip.logits)
    return value, gradient
