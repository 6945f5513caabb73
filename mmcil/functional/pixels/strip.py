"""A strip of upsampled logits and labels, and the general form of the softmax losses on it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmcil.functional.pixels.scratch import Scratch
from mmcil.labels import MAX_CLASSES, UNLABELLED

LN2 = math.log(2)

Channels = tuple[tuple[int, int], ...]
"""A set of channels, as ``(start, stop)`` ranges."""


class Mass(NamedTuple):
    """Exponentials of a set of channels, their sum, and the logarithm of that to base 2.

    ``parts`` (one per range) and ``total`` share an arbitrary scale; ``log`` is absolute.
    """

    parts: list[Tensor]
    total: Tensor
    log: Tensor


class Strip:
    """``N`` rows of label-resolution pixels. Losses on one strip share its exponentials.

    Logits arrive divided by ``ln 2``, since powers of two cost half as much as powers of e.

    Attributes:
        bits: ``(N, C, W)`` logits in that unit.
        labels: ``(N, 1, W)`` class indices; 0 wherever ``labelled`` is 0.
        labelled: ``(N, 1, W)``, 1.0 where the pixel carries a class, else 0.0.
        known: ``(N, 1, W)``, 1.0 where it is not ignored: labelled or ``UNLABELLED``.
        pixel_weight: ``(N, 1, W)`` weights for supervised losses, or None.
        bounded: Whether the logits are known to be small enough to exponentiate as they are.
    """

    def __init__(
        self,
        bits: Tensor,
        teacher_bits: Callable[[str], Tensor] | None,
        target: Tensor,
        pixel_weight: Tensor | None,
        images: Tensor,
        ignore_index: int,
        bounded: bool,
        scratch: Scratch,
    ) -> None:
        self.bits = bits
        self.pixel_weight = pixel_weight
        # Masks stay in floating point, where a CPU compares and multiplies far faster.
        self.known = self.labelled = target.clone().ne_(ignore_index)
        if bits.shape[1] <= MAX_CLASSES:
            self.labelled = target.clone().ne_(UNLABELLED).mul_(self.known)
        self._label_values = target * self.labelled
        self.labels = self._label_values.long()
        self._images = images
        self._scratch = scratch
        self._teacher_bits = teacher_bits
        self.bounded = bounded
        self._exponentials: Tensor | None = None
        self._masses: dict[Channels, Mass] = {}

    def _teacher(self, buffer: str) -> Tensor:
        """Upsample the teacher afresh, so that the caller may work on it in place."""
        if self._teacher_bits is None:
            raise ValueError("This loss needs teacher logits, and none were given.")
        return self._teacher_bits(buffer)

    def buffer(self, name: str, like: Tensor) -> Tensor | None:
        """Return reusable memory for the ``out=`` of a result with the shape of ``like``."""
        return self._scratch.buffer(name, like.shape, like)

    def per_image(self, values: Tensor) -> Tensor:
        """Spread the batch's ``(B, K)`` values over the strip's rows, as ``(N, K, 1)``."""
        own = values[self._images].to(self.bits.dtype)
        return own.repeat(len(self.bits) // len(own), 1)[..., None]

    def labels_from(self, first: int) -> Tensor:
        """Return ``(N, 1, W)``, 1.0 where the label is ``first`` or a later class."""
        return self._label_values.clone().ge_(first) if first else self.labelled

    def label_positions(self) -> Tensor:
        """Index each pixel's label in the flattened logits, where look-ups are fastest."""
        (rows, classes, width), device = self.bits.shape, self.bits.device

        def first_channel() -> Tensor:
            starts = torch.arange(0, rows * classes * width, classes * width, device=device)
            return starts.view(-1, 1, 1) + torch.arange(width, device=device)

        first = self._scratch.constant((rows, width), first_channel)
        return torch.add(first, self.labels, alpha=width).view(-1)

    def logits(self) -> Tensor:
        """Return the student's ``(N, C, W)`` logits."""
        return torch.mul(self.bits, LN2, out=self.buffer("logits", self.bits))

    def teacher_logits(self) -> Tensor:
        """Return the teacher's ``(N, K, W)`` logits, for the first ``K`` classes."""
        return self._teacher("teacher logits").mul_(LN2)

    def teacher_probabilities(self) -> Tensor:
        """Return the teacher's ``(N, K, W)`` softmax."""
        if not self.bounded:
            return self.teacher_logits().softmax(1)
        exponentials = self._teacher("teacher softmax").exp2_()
        return exponentials.mul_(exponentials.sum(1, keepdim=True).reciprocal_())

    def mass(self, channels: Channels) -> Mass:
        """Return the student's exponentials on ``channels``, safe from under- and overflow."""
        if channels not in self._masses:
            ranges = [slice(start, stop) for start, stop in channels]
            peak = None
            if self.bounded:
                if self._exponentials is None:
                    self._exponentials = torch.exp2(self.bits, out=self.buffer("powers", self.bits))
                parts = [self._exponentials[:, part] for part in ranges]
            else:
                # The set's own peak, not the pixel's: else its sum could round to zero.
                peaks = [self.bits[:, part].amax(1, keepdim=True) for part in ranges]
                peak = torch.stack(peaks).amax(0)
                parts = [(self.bits[:, part] - peak).exp2_() for part in ranges]
            sums = [part if part.shape[1] == 1 else part.sum(1, keepdim=True) for part in parts]
            total = sum(sums[1:], sums[0])
            log = total.log2() if peak is None else total.log2() + peak
            self._masses[channels] = Mass(parts, total, log)
        return self._masses[channels]


Term = Callable[[Strip], tuple[Tensor, Tensor | None]]
"""Maps a strip to its summed loss and that sum's ``(N, C, W)`` gradient, or None for zero."""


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
    everything = strip.mass(((0, strip.bits.shape[1]),))
    loss = everything.log * total_weight
    if soft is not None:
        first, probabilities = soft
        covered = slice(first, first + probabilities.shape[1])
        borrowed = strip.buffer("gradient", probabilities)
        loss -= torch.mul(strip.bits[:, covered], probabilities, out=borrowed).sum(1, keepdim=True)
    scale = total_weight / everything.total
    gradient = torch.mul(everything.parts[0], scale, out=strip.buffer("gradient", strip.bits))
    if label_weight is not None:
        positions = strip.label_positions()
        label_bits = strip.bits.view(-1).index_select(0, positions).view_as(loss)
        loss.addcmul_(label_bits, label_weight, value=-1)
        gradient.view(-1).scatter_add_(0, positions, -label_weight.reshape(-1))
    for channels, weight in sets:
        mass = strip.mass(channels)
        loss -= mass.log * weight
        scale = weight / mass.total
        for (start, stop), part in zip(channels, mass.parts, strict=True):
            gradient[:, start:stop].addcmul_(part, scale, value=-1)
    if soft is not None:
        gradient[:, covered].sub_(probabilities)
    return loss.sum() * LN2, gradient


def differentiate(strip: Strip, loss: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """Return the sum and gradient of any per-pixel ``loss`` of the strip's logits."""
    gradient, value = torch.func.grad_and_value(lambda logits: loss(logits).sum())(strip.logits())
    return value, gradient
