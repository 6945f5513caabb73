"""The losses of What's the Point (Bearman et al., 2016) and PDML (Qian et al., 2019)."""

from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmcil.labels import IGNORED, UNLABELLED
from mmcil.seg.families.dense.outputs import Batch
from mmcil.seg.methods.image_classes import tagged_classes
from mmcil.seg.methods.losses import BatchLoss

MOST_POINTS = 256


def _masked_mean(values: Tensor, where: Tensor, dim: Any = None) -> Tensor:
    return (values * where).sum(dim) / where.sum(dim).clamp_min(1)


@MODELS.register_module()
class ImageLevelLoss(BatchLoss):
    """At each class's most probable pixel: ``-log q`` if it is present, else ``-log(1 - q)``.

    It takes ``(B, C, h, w)`` logits and each image's classes. The thesis gives no equation.

    Args:
        has_background: Whether channel 0 is background, which is always present.
        **kwargs: ``loss_weight``.
    """

    needs_weak_labels = True

    def __init__(self, has_background: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.has_background = has_background

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        present = tagged_classes(batch.samples, batch.student.logits)
        present[:, : self.has_background] = 1
        best = batch.student.logits.log_softmax(1).flatten(2).amax(2)
        rest = (-best.clamp_max(-1e-7).expm1()).log()
        losses = _masked_mean(best, present, 1) + _masked_mean(rest, 1 - present, 1)
        return {"image_level": -losses.mean()}


@MODELS.register_module()
class ObjectnessLoss(BatchLoss):
    """Cross-entropy of "any object" against each pixel's prior, on the logits' grid.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` priors. The thesis gives no equation.
    """

    needs_weak_labels = needs_prior_maps = True
    needs_background = True

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        log_q = batch.student.logits.log_softmax(1)
        real = (batch.labels != IGNORED).float()
        prior = torch.cat([sample.prior.data for sample in batch.samples])
        objects, nothing = (
            F.adaptive_avg_pool2d(real * share, (log_q.shape[2], log_q.shape[3]))
            for share in (prior, 1 - prior)
        )
        total = objects * log_q[:, 1:].logsumexp(1) + nothing * log_q[:, 0]
        per_image = total.sum((1, 2)) / (objects + nothing).sum((1, 2)).clamp_min(1e-6)
        return {"objectness": -per_image.mean()}


@MODELS.register_module()
class PointDistanceLoss(BatchLoss):
    """PDML: across images, encoder features at points of one class are near, and others further.

    It takes ``(B, D, h, w)`` features and ``(B, H, W)`` labels. The thesis gives no equation.

    Args:
        margin: The margin of the triplet term.
        pull_weight: Weight of the plain distance between points of one class.
        **kwargs: ``loss_weight``.
    """

    def __init__(self, margin: float = 20.0, pull_weight: float = 0.8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin, self.pull_weight = margin, pull_weight

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        maps, labels = batch.student.features[-1], batch.labels
        points = (labels < UNLABELLED).nonzero()
        images, rows, columns = points[torch.randperm(len(points))[:MOST_POINTS]].T
        cells = rows * maps.shape[2] // labels.shape[1], columns * maps.shape[3] // labels.shape[2]
        features = maps[images, :, cells[0], cells[1]].float()
        classes = labels[images, rows, columns]
        distances = torch.cdist(features, features, compute_mode="donot_use_mm_for_euclid_dist")
        apart, alike = images[:, None] != images, classes[:, None] == classes
        positive, negative = apart & alike, apart & ~alike
        excess = (distances[:, :, None] - distances[:, None] + self.margin).relu()
        return {
            "pull": self.pull_weight * _masked_mean(distances, positive),
            "triplet": _masked_mean(excess, positive[:, :, None] & negative[:, None]),
        }
