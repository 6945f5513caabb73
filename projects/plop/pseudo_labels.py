"""Gives background pixels the teacher's label, where it is surer than usual of that class."""

import math
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.errors import InputError
from mmcil.functional import Resize, cross_entropy, pixel_sums, resized, upsampled_argmax
from mmcil.labels import IGNORED
from mmcil.seg import Batch, BatchLoss, PassHook

BINS = 1000
LEAST_THRESHOLD = 0.001
AUTHORS_BINS = 100


def label_and_entropy(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best class along dimension 1, and the entropy as a share of its largest value."""
    log_p = logits.log_softmax(1)
    return log_p.max(1).indices, -(log_p.exp() * log_p).sum(1) / math.log(logits.shape[1])


def quantiles(histograms: Tensor, quantile: float) -> Tensor:
    """Return that of each row of ``(K, bins)`` counts over 0 to 1, or 0 if the row is empty."""
    reached = histograms.double().cumsum(1)
    wanted = reached[:, -1:] * quantile
    middle = torch.searchsorted(reached, wanted)
    inside = histograms.gather(1, middle)
    share = (wanted - reached.gather(1, middle) + inside) / inside.clamp_min(1)
    return ((middle + share) / histograms.shape[1])[:, 0]


@MODELS.register_module()
class PseudoLabelLoss(BatchLoss):
    """Cross-entropy over all ``(B, H, W)`` pixels, with each image scaled by its accepted share.

    An image without background has nothing to reject, and keeps the weight 1.

    Args:
        old_classes: Channels of the previous model.
        **kwargs: ``loss_weight``.
    """

    needs_teacher = True
    needs_background = True
    thresholds: Tensor

    def __init__(self, old_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.register_buffer("thresholds", torch.ones(old_classes))

    def _with_rejection(self, logits: Tensor) -> Tensor:
        """Add a last channel that wins wherever the teacher is unsure."""
        best, entropy = label_and_entropy(logits)
        rejection = torch.where(entropy < self.thresholds[best], -math.inf, math.inf)
        return torch.cat([logits, rejection[:, None].to(logits.dtype)], 1)

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        labels, aligned = batch.labels, model.align_corners
        axes = Resize(labels.shape[1]), Resize(labels.shape[2])
        guesses = upsampled_argmax(batch.teacher.logits, *axes, aligned, self._with_rejection)
        background, sure = labels == 0, guesses < len(self.thresholds)
        targets = torch.where(background, guesses.where(sure, IGNORED), labels)
        candidates = background.count_nonzero((1, 2))
        shares = (background & sure).count_nonzero((1, 2)).double() / candidates
        weights = shares.where(candidates > 0, 1).to(batch.student.logits.dtype)
        (total,) = pixel_sums(
            [cross_entropy],
            batch.student.logits,
            targets,
            pixel_weight=weights[:, None, None].expand_as(labels),
            align_corners=aligned,
            compiled=model.speed.compile_losses,
        )
        return {"ce": total / labels.numel()}


@HOOKS.register_module()
class EntropyMedianHook(PassHook):
    """Sets each old class's threshold to the teacher's median entropy on the step's background.

    The authors measure entropy in a unit so large that most pixels fall into the first of their
    bins. Their median is thus about the middle of that bin, and accepts far more than half.

    Args:
        old_classes: Channels of the previous model.
        classes: This step's.
        quantile: Accept exactly this share of each class's pixels instead.
    """

    def __init__(self, old_classes: int, classes: int, quantile: float | None = None) -> None:
        if quantile is not None and not 0 < quantile <= 1:
            raise InputError(
                f"quantile of EntropyMedianHook is {quantile}. Give a share, such as 0.5."
            )
        self.quantile = quantile or 0.5
        self.unit = 1 if quantile else old_classes * math.log(classes)
        self.bins = BINS if quantile else AUTHORS_BINS
        self.histograms = torch.zeros(old_classes, self.bins, dtype=torch.long)

    def visit(self, model: Any, sample: Any) -> None:
        labels = sample.gt_sem_seg.data
        logits = model.teacher_outputs(sample.image).logits
        best, entropy = label_and_entropy(resized(logits, labels.shape[1:], model.align_corners))
        cells = best * self.bins + (entropy * self.bins / self.unit).long().clamp(0, self.bins - 1)
        counts = cells[labels == 0].bincount(minlength=self.histograms.numel())
        self.histograms += counts.view_as(self.histograms).cpu()

    def finish(self, model: Any) -> None:
        all_reduce(self.histograms)
        found = quantiles(self.histograms, self.quantile).clamp_min(LEAST_THRESHOLD)
        for loss in model.losses.values():
            if isinstance(loss, PseudoLabelLoss):
                loss.thresholds.copy_(self.unit * found)
