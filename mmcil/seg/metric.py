"""Intersection over union from one exact confusion matrix."""

from collections.abc import Sequence
from statistics import harmonic_mean
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS
from torch import Tensor

from mmcil.errors import InputError
from mmcil.report.means import group_means

PREDICTIONS = {"": "pred_sem_seg", "crf/": "crf_sem_seg"}
"""The predictions that a sample may hold, by the prefix of their scores."""


def confusion_matrix(predicted: Tensor, truth: Tensor, classes: int) -> Tensor:
    """Count pixels by ``(true, predicted)`` label in int64. Higher labels are ignored."""
    cells = truth.flatten().long().clamp_max(classes) * classes + predicted.flatten()
    counts = torch.bincount(cells, minlength=(classes + 1) * classes)
    return counts[: classes * classes].view(classes, classes)


def class_scores(confusion: Tensor) -> list[float | None]:
    """Return each class's IoU in percent, or None if it has no ground truth."""
    hits = confusion.diag().tolist()
    truths, claims = confusion.sum(1).tolist(), confusion.sum(0).tolist()
    return [
        100 * hit / (truth + claimed - hit) if truth else None
        for hit, truth, claimed in zip(hits, truths, claims, strict=True)
    ]


@METRICS.register_module()
class IncrementalIoUMetric(BaseMetric):
    """Mean IoU over the ``old`` classes, the ``new`` ones, and ``all`` of both (also as ``mIoU``).

    It also gives ``pixel_accuracy``, and all scores again under ``crf/`` if a CRF ran.
    Each process keeps one matrix on its device, so the loader must not pad its last batch with
    repeated images. After :meth:`evaluate`, ``details`` holds ``per_class`` and ``confusion``.

    Args:
        old: Channels in the old mean.
        new: Channels in the new mean.
        harmonic: Whether to add ``hm``, the harmonic mean of ``old`` and ``new``.
    """

    default_prefix = ""
    results: list[Tensor]

    def __init__(self, old: Sequence[int], new: Sequence[int], harmonic: bool = False) -> None:
        super().__init__()
        self.old, self.new, self.harmonic = old, new, harmonic
        self.details: dict[str, Any] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        classes = len(self.dataset_meta["classes"])
        for sample in data_samples:
            truth = sample["gt_sem_seg"]["data"]
            if sample["pred_sem_seg"]["data"].shape != truth.shape:
                raise InputError(
                    "The evaluation pipeline resizes the labels, but predictions have the image's "
                    "original size. Move LoadAnnotations after Resize."
                )
            counts = truth.new_zeros((len(PREDICTIONS), classes, classes), dtype=torch.long)
            for matrix, key in zip(counts, PREDICTIONS.values(), strict=True):
                if key in sample:
                    matrix += confusion_matrix(sample[key]["data"], truth, classes)
            self.results = [sum(self.results, counts)]

    def evaluate(self, size: int) -> dict[str, float]:
        classes = len(self.dataset_meta["classes"])
        nothing = torch.zeros(len(PREDICTIONS), classes, classes).long()
        total = self.results.pop() if self.results else nothing
        all_reduce(total)
        return self.compute_metrics(list(total))

    def compute_metrics(self, results: list[Tensor]) -> dict[str, float]:
        per_class = dict(zip(self.dataset_meta["classes"], class_scores(results[0]), strict=True))
        self.details = dict(per_class=per_class, confusion=results[0].tolist(), new=list(self.new))
        metrics = {}
        for prefix, confusion in zip(PREDICTIONS, results, strict=False):
            if means := group_means(class_scores(confusion), self.old, self.new):
                if self.harmonic and {"old", "new"} <= means.keys():
                    means["hm"] = harmonic_mean([means["old"], means["new"]])
                means["pixel_accuracy"] = 100 * confusion.trace().item() / confusion.sum().item()
                metrics.update({prefix + name: value for name, value in means.items()})
        return {**metrics, "mIoU": metrics["all"]} if metrics else {}
