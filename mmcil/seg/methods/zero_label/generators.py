"""The base class of the baselines that generate features from class vectors."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcil.data.embeddings import class_vectors
from mmcil.functional import resized_labels
from mmcil.functional.generative import sample_pixels
from mmcil.seg.families.dense.outputs import Batch
from mmcil.seg.methods.losses import BatchLoss, PixelCrossEntropyLoss


def row_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy of ``(G, N, C)`` logits for ``(G,)`` labels, or zero."""
    targets = labels.repeat_interleave(logits.shape[1])
    return F.cross_entropy(logits.flatten(0, 1), targets, reduction="sum") / max(len(targets), 1)


class FeatureGeneratorLoss(BatchLoss):
    """Trains a generator on the pixels of labelled classes. It never sees an unseen mask.

    Args:
        vectors: Arguments of :func:`~mmcil.data.embeddings.class_vectors`.
        dimensions: The length of a class vector.
        seen_classes: How many channels, from the first, are seen classes.
        pixels: Samples per image and class.
        **kwargs: ``loss_weight``.
    """

    class_vectors: Tensor

    def __init__(
        self,
        vectors: Mapping[str, Any],
        dimensions: int,
        seen_classes: int,
        pixels: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dimensions, self.seen_classes, self.pixels = dimensions, seen_classes, pixels
        self.register_buffer("class_vectors", torch.tensor(class_vectors(**vectors)))
        self.cross_entropy = PixelCrossEntropyLoss(avg_non_ignore=True)

    def sampled(self, batch: Batch, *maps: Tensor) -> list[Tensor]:
        """Return ``(G,)`` classes, then ``(G, pixels, D)`` samples of each ``(B, D, h, w)`` map."""
        labels = resized_labels(batch.labels, maps[0].shape[2:])
        images, positions, classes = sample_pixels(labels, len(self.class_vectors), self.pixels)
        return [classes, *(x.float().flatten(2).mT[images, positions] for x in maps)]

    def conditioned(self, classes: Tensor, codes: Tensor) -> Tensor:
        """Put each group's class vector before each of its ``(G, N, Z)`` codes."""
        vectors = self.class_vectors[classes, None].expand(-1, codes.shape[1], -1)
        return torch.cat([vectors, codes], 2)
