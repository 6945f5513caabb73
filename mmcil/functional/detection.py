"""The losses of thesis section 3.3.

A row is one RoI. With ``n`` old and ``m`` new classes, the teacher's ``(R, n + 1)`` logits are
old classes then background, and the student's ``(R, n + m + 1)`` are old, new, then background.
Every mean over no rows is zero.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(values.numel(), 1)


def _old_and_background(logits: Tensor, old_classes: int) -> Tensor:
    return torch.cat([logits[:, :old_classes], logits[:, -1:]], 1)


def unbiased_classification(logits: Tensor, labels: Tensor, old_classes: int) -> Tensor:
    """Eq. 3.12, per RoI: a negative may be background or any old class."""
    log_q = logits.log_softmax(1)
    negative = _old_and_background(log_q, old_classes).logsumexp(1)
    positive = log_q.gather(1, labels[:, None])[:, 0]
    return -torch.where(labels == logits.shape[1] - 1, negative, positive)


def unbiased_distillation(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Eq. 3.15: the teacher's background may be background or any new class."""
    log_q, old = logits.log_softmax(1), teacher_logits.shape[1] - 1
    merged = torch.cat([log_q[:, :old], log_q[:, old:].logsumexp(1, keepdim=True)], 1)
    return -_mean(teacher_logits.softmax(1) * merged)


def renormalised_distillation(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """LwF's cross-entropy, with the student's softmax over old classes and background only."""
    known = _old_and_background(logits, teacher_logits.shape[1] - 1)
    return -_mean(teacher_logits.softmax(1) * known.log_softmax(1))


def centred_logit_distillation(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """ILOD: squared error of logits less their row's mean, which includes the new classes."""
    ours, theirs = (x - x.mean(1, keepdim=True) for x in (logits, teacher_logits))
    return _mean((_old_and_background(ours, theirs.shape[1] - 1) - theirs).square())


def box_distillation(deltas: Tensor, teacher_deltas: Tensor) -> Tensor:
    """Eq. 3.14: squared error of the old classes' ``(R, 4 n)`` deltas, summed over each box."""
    return 4 * _mean((deltas[:, : teacher_deltas.shape[1]] - teacher_deltas).square())


def rpn_distillation(
    objectness: Sequence[Tensor],
    deltas: Sequence[Tensor],
    teacher_objectness: Sequence[Tensor],
    teacher_deltas: Sequence[Tensor],
    margin: float,
) -> Tensor:
    """Eq. 3.16: follow the teacher on anchors where its objectness logit is the higher.

    Each argument has one map per level: ``(B, A, h, w)`` logits and ``(B, 4 A, h, w)`` deltas.
    Deltas count only where the teacher leads by over ``margin``. The mean is over all anchors.
    """
    sums = []
    for ours, our_deltas, theirs, their_deltas in zip(
        objectness, deltas, teacher_objectness, teacher_deltas, strict=True
    ):
        lead = theirs - ours
        distance = (our_deltas - their_deltas).square().unflatten(1, (-1, 4)).sum(2)
        sums.append((lead.relu().square() + (lead > margin) * distance).sum())
    return torch.stack(sums).sum() / sum(level.numel() for level in objectness)


def mask_distillation(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Eq. 3.19: sigmoid cross-entropy against the teacher's ``(R, n, h, w)`` masks."""
    old = logits[:, : teacher_logits.shape[1]]
    losses = F.binary_cross_entropy_with_logits(old, teacher_logits.sigmoid(), reduction="none")
    return _mean(losses)


def rectified_feature_distillation(
    features: Sequence[Tensor], teacher_features: Sequence[Tensor]
) -> Tensor:
    """Faster ILOD: how far the teacher's centred features exceed the student's, over levels."""
    excess = [
        ((theirs - theirs.mean()) - (ours - ours.mean())).relu().mean()
        for ours, theirs in zip(features, teacher_features, strict=True)
    ]
    return torch.stack(excess).mean()
