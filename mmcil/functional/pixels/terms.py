"""The thesis's pixel losses, each as a term for :func:`pixel_sums`.

``q`` is the student's softmax over ``C`` classes and ``p`` the teacher's over the first ``K``.
Background, where a loss needs one, is channel 0.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcil.functional.pixels.driver import pixel_sums
from mmcil.functional.pixels.strip import LN2, Strip, Term, softmax_loss


def _supervision_weight(strip: Strip, where: Tensor, class_weight: Tensor | None) -> Tensor:
    weight = where
    if class_weight is not None:
        weight = weight * class_weight[strip.labels].where(strip.labelled.bool(), 1.0)
    return weight if strip.pixel_weight is None else weight * strip.pixel_weight


def cross_entropy(strip: Strip, class_weight: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Eq. 3.2: ``-log q[label]`` on labelled pixels."""
    weight = _supervision_weight(strip, strip.labelled, class_weight)
    return softmax_loss(strip, weight, label_weight=weight)


def restricted_cross_entropy(
    strip: Strip, classes: int, class_weight: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Eq. 4.11: ``-log(q[label] / sum(q[:classes]))`` on labelled pixels."""
    weight = _supervision_weight(strip, strip.labelled, class_weight)
    return softmax_loss(strip, 0.0, label_weight=weight, sets=[(((0, classes),), -weight)])


def partial_cross_entropy(
    strip: Strip, image_weights: Tensor, class_weight: Tensor | None = None
) -> tuple[Tensor, Tensor | None]:
    """Eq. 5.1: ``-log q[label]`` on labelled pixels, times each image's ``(B, 1)`` weight."""
    # Skip strips without a click. Bounded strips are on the CPU, where the check stalls nothing.
    if strip.bounded and not strip.labelled.any():
        return strip.bits.new_zeros(()), None
    where = strip.labelled * strip.per_image(image_weights)
    weight = _supervision_weight(strip, where, class_weight)
    return softmax_loss(strip, weight, label_weight=weight)


def unlabelled_loss(strip: Strip, image_weights: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 5.2: ``-log sum(q[allowed])`` on unlabelled pixels, times each image's weight.

    ``allowed`` is ``(B, C)``, with at least one 1.0 per image and else 0.0.
    """
    weight = (strip.known - strip.labelled) * strip.per_image(image_weights)
    everything, chosen = strip.mass(((0, strip.bits.shape[1]),)), strip.per_image(allowed)
    (powers,) = everything.parts
    if strip.bounded:
        total = chosen.mT @ powers
        log = total.log2()
        factors = torch.baddbmm(
            weight / everything.total, chosen, -weight / total, out=strip.buffer("gradient", powers)
        )
        gradient = factors.mul_(powers)
    else:  # The set needs its own peak, or its sum could round to zero.
        logits = strip.bits * LN2 + chosen.log()
        log = logits.logsumexp(1, keepdim=True) / LN2
        gradient = weight * (powers / everything.total - logits.softmax(1))
    return (weight * (everything.log - log)).sum() * LN2, gradient


def unbiased_cross_entropy(
    strip: Strip,
    old_classes: int,
    class_weight: Tensor | None = None,
    first_exact: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Eq. 3.3: ``-log q[label]`` on new classes, ``-log sum(q[:old_classes])`` elsewhere.

    Background and unlabelled pixels may hide any old class, so none of those is penalised.
    Labels from ``first_exact`` on stand for their own class alone, as new labels always do.
    """
    weight = _supervision_weight(strip, strip.known, class_weight)
    new = weight * strip.labels_from(old_classes if first_exact is None else first_exact)
    return softmax_loss(strip, weight, label_weight=new, sets=[(((0, old_classes),), weight - new)])


def distillation(strip: Strip, first_exact: int | None = None) -> tuple[Tensor, Tensor]:
    """Eq. 3.5 and 3.6: ``-sum_c p[c] log(q[c] / sum(q[:K]))``, on every pixel.

    Pixels with a label from ``first_exact`` on, if that is given, are left out.
    """
    p = strip.teacher_probabilities()
    if first_exact is not None:
        weight = 1 - strip.labels_from(first_exact)
        return softmax_loss(strip, 0.0, sets=[(((0, p.shape[1]),), -weight)], soft=(0, p * weight))
    return softmax_loss(strip, 0.0, sets=[(((0, p.shape[1]),), -1.0)], soft=(0, p))


def unbiased_distillation(strip: Strip, old_labels: bool = False) -> tuple[Tensor, Tensor]:
    """Eq. 3.7: ``-p[0] log(q[0] + sum(q[K:])) - sum_{c>0} p[c] log q[c]``, on every pixel.

    The teacher's background may hide any new class, so it is compared with their sum.
    With ``old_labels``, pixels that are labelled with an old class are left out.
    """
    p = strip.teacher_probabilities()
    old, classes = p.shape[1], strip.bits.shape[1]
    background = ((0, 1), (old, classes)) if classes > old else ((0, 1),)
    weight: Tensor | float = 1.0
    if old_labels:
        weight = 1 - strip.labels_from(1) + strip.labels_from(old)
        p = p * weight
    return softmax_loss(strip, weight, sets=[(background, p[:, :1])], soft=(1, p[:, 1:]))


def binary_cross_entropy(strip: Strip, class_weight: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """LwF-MC: sigmoid cross-entropy against the one-hot label, summed over all channels."""
    weight = _supervision_weight(strip, strip.labelled, class_weight)
    logits = strip.logits()
    loss = F.softplus(logits).sum(1, keepdim=True) - logits.gather(1, strip.labels)
    gradient = (logits.sigmoid() * weight).scatter_add_(1, strip.labels, -weight)
    return (loss * weight).sum(), gradient


def binary_distillation(strip: Strip) -> tuple[Tensor, Tensor]:
    """LwF-MC: sigmoid cross-entropy against the teacher's sigmoid, summed over ``K`` channels."""
    targets = strip.teacher_logits().sigmoid_()
    old = strip.logits()[:, : targets.shape[1]]
    gradient = F.pad(old.sigmoid() - targets, (0, 0, 0, strip.bits.shape[1] - old.shape[1]))
    return F.softplus(old).addcmul_(old, targets, value=-1).sum(), gradient


def binary_pseudo_mask_loss(strip: Strip) -> tuple[Tensor, Tensor]:
    """Eq. 5.11 and 5.12 with hard labels: sigmoid cross-entropy, summed over all channels.

    The target is the label for new classes, the teacher's sigmoid for old ones, and the lower
    of the two for background.
    """
    logits, teacher = strip.logits(), strip.teacher_logits().sigmoid_()
    targets = torch.zeros_like(logits).scatter_(1, strip.labels, 1.0)
    teacher[:, 0] = teacher[:, 0].minimum(targets[:, 0])
    targets[:, : teacher.shape[1]] = teacher
    loss = F.softplus(logits).addcmul_(logits, targets, value=-1).sum(1, keepdim=True)
    return (loss * strip.labelled).sum(), (logits.sigmoid() - targets) * strip.labelled


def mib_loss(logits: Tensor, teacher_logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Return MiB's unbiased cross-entropy and unbiased distillation.

    Both are means over all pixels, ignored ones included. Distillation is also divided by
    ``K``, as in the code that gave the published results, though not in Eq. 3.5.

    Args:
        logits: ``(B, C, h, w)``, at the head's resolution.
        teacher_logits: ``(B, K, h, w)``.
        target: ``(B, H, W)`` labels, with 255 for ignored pixels.
    """
    old = teacher_logits.shape[1]
    terms: list[Term] = [partial(unbiased_cross_entropy, old_classes=old), unbiased_distillation]
    ce, kd = pixel_sums(terms, logits, target, teacher_logits) / target.numel()
    return ce, kd / old
