"""ZS3 (Bucher et al., 2019): a classifier for unseen classes from generated features."""

from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.errors import InputError
from mmcil.functional.generative import maximum_mean_discrepancy
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods.zero_label.generators import FeatureGeneratorLoss, row_cross_entropy


@MODELS.register_module()
class ZS3Loss(FeatureGeneratorLoss):
    """MMD between real and generated features, and the classifier's cross-entropy on both.

    It takes ``(B, D, h, w)`` head features and ``(B, H, W)`` labels. The thesis gives no equation.

    Args:
        hidden: The generator's hidden units.
        unseen_weight: Weight of the mean over generated unseen features, against the mean over
            real pixels.
        **kwargs: Arguments of :class:`FeatureGeneratorLoss`.
    """

    def __init__(self, hidden: int = 256, unseen_weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden, self.unseen_weight = hidden, unseen_weight

    def create_layers(self, model: Any, probe: Outputs) -> None:
        if model.classifier.weight.shape[2:] != (1, 1):
            raise InputError("ZS3Loss needs a 1x1 classifier. Set model.decode_head.channels.")
        self.generator = nn.Sequential(
            nn.Linear(2 * self.dimensions, self.hidden),
            nn.LeakyReLU(0.2),
            nn.Dropout(0.5),
            nn.Linear(self.hidden, probe.head_features.shape[1]),
        )

    def generate(self, classes: Tensor) -> Tensor:
        """Return ``(G, pixels, D)`` features."""
        noise = torch.rand(len(classes), self.pixels, self.dimensions, device=classes.device)
        return self.generator(self.conditioned(classes, noise))

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        classes, real = self.sampled(batch, batch.student.head_features.detach())
        unseen = torch.arange(self.seen_classes, len(self.class_vectors), device=classes.device)
        classifier, generated = model.classifier, self.generate(unseen).detach()
        logits = F.linear(generated, classifier.weight.flatten(1), classifier.bias)
        return {
            "mmd": maximum_mean_discrepancy(real, self.generate(classes)),
            "real": self.cross_entropy(batch.student.logits, batch.labels),
            "generated": self.unseen_weight * row_cross_entropy(logits, unseen),
        }
