"""CaGNet (Gu et al., 2020): features generated from a class vector and a pixel's context."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.errors import InputError
from mmcil.functional import resized_labels
from mmcil.functional.generative import (
    absolute_error,
    gaussian_divergence,
    maximum_mean_discrepancy,
)
from mmcil.seg.families.dense.classifiers import LinearClassifier
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods.zero_label.generators import FeatureGeneratorLoss, row_cross_entropy

SLOPE = 0.2
BANDWIDTHS = (2, 5, 10, 20, 40, 60)
MMD_SCALE = 0.5**0.5
"""The authors' estimate of the squared MMD is half the usual one."""


def _linear(layer: Any, rows: Tensor, learns: bool) -> Tensor:
    weights = layer.weight.flatten(1), layer.bias
    return F.linear(rows, *(weight if learns else weight.detach() for weight in weights))


class Context(NamedTuple):
    """``(B, D, h, w)`` maps: the latent code's distribution, its sample, and the feature."""

    mean: Tensor
    log_variance: Tensor
    code: Tensor
    features: Tensor


@MODELS.register_module()
class ContextualClassifier(LinearClassifier):
    """CaGNet's contextual module and two-layer classifier, on any head's features.

    It maps ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits. The thesis gives no equation.

    Args:
        layer: The convolution that it replaces.
        context: Channels of the three dilated convolutions.
        hidden: Units of the layer that the discriminator shares.
        dropout: The rate after that layer.
    """

    def __init__(
        self, layer: nn.Conv2d, context: int = 256, hidden: int = 1024, dropout: float = 0.5
    ) -> None:
        if layer.kernel_size != (1, 1):
            raise InputError("ContextualClassifier needs features. Set model.decode_head.channels.")
        nn.Conv2d.__init__(self, hidden, layer.out_channels, 1)
        widths = (layer.in_channels, context, context)
        self.contexts = nn.ModuleList(
            nn.Conv2d(width, context, 3, padding=rate, dilation=rate)
            for width, rate in zip(widths, (1, 2, 5), strict=True)
        )
        self.gates = nn.Conv2d(3 * context, 3, 3, padding=1)
        self.latent = nn.Conv2d(3 * context, 2 * layer.in_channels, 1)
        self.shared = nn.Linear(layer.in_channels, hidden)
        self.activate = nn.Sequential(nn.LeakyReLU(SLOPE), nn.Dropout(dropout))
        self.latest: Any = None

    def init_weights(self) -> None:
        """Use torch's default initialisation. A decode head's is too small for so many layers."""
        for layer in self.modules():
            if isinstance(layer, (nn.Conv2d, nn.Linear)):
                layer.reset_parameters()

    def contextualise(self, maps: Tensor) -> Context:
        """Run the contextual module. The code is sampled in training, and else its mean."""
        scales = [maps]
        for conv in self.contexts:
            scales.append(F.relu(conv(scales[-1])))
        stacked = torch.stack(scales[1:], 1)
        gated = stacked * self.gates(stacked.flatten(1, 2)).sigmoid()[:, :, None]
        mean, log_variance = self.latent(gated.flatten(1, 2)).chunk(2, 1)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        return Context(mean, log_variance, code, (maps + maps * code.sigmoid()).sigmoid())

    def hidden_units(self, rows: Tensor, learns: bool = True) -> Tensor:
        """Run the shared layer on features that lie along the last dimension."""
        return self.activate(_linear(self.shared, rows, learns))

    def row_logits(self, rows: Tensor, learns: bool = True) -> Tensor:
        """Classify ``(..., D)`` features. Without ``learns``, the weights get no gradient."""
        return _linear(self, self.hidden_units(rows, learns), learns)

    def classify(self, features: Tensor) -> Tensor:
        context = self.contextualise(features)
        self.latest = context if self.training else None
        # Halve the gradient that classification sends to the layers below.
        halved = torch.lerp(context.features, context.features.detach(), 0.5)
        return self.row_logits(halved.movedim(1, 3)).movedim(3, 1)


@MODELS.register_module()
class CaGNetLoss(FeatureGeneratorLoss):
    """CaGNet's KL, MMD, adversarial and classification terms, with its generator and discriminator.

    It takes ``(B, D, h, w)`` head features and ``(B, H, W)`` labels. The thesis gives no equation.

    Args:
        widths: The generator's hidden layers.
        dropouts: The dropout rate after each hidden layer.
        kl_weight: Weight of the code's divergence from the unit Gaussian.
        mmd_weight: Weight of the discrepancy between real and generated features.
        real_weight: Weight of the classifier's cross-entropy on real features.
        generated_weight: Weight of its cross-entropy on features generated from real codes.
        period: If set, this many real iterations alternate with as many synthetic ones, which
            only classify features that are generated from random codes.
        oversampling: How much likelier an unseen class is than a seen one in synthetic iterations.
        synthetic_weight: Weight of the synthetic cross-entropy for the classifier.
        transfer_weight: Weight of the synthetic cross-entropy for the generator.
        **kwargs: Arguments of :class:`FeatureGeneratorLoss`.
    """

    classifier_type = "ContextualClassifier"

    def __init__(
        self,
        widths: Sequence[int] = (1024, 960, 864, 784, 720),
        dropouts: Sequence[float] = (0.1, 0.1, 0.3, 0.5, 0.5),
        kl_weight: float = 100.0,
        mmd_weight: float = 50.0,
        real_weight: float = 1.0,
        generated_weight: float = 0.0,
        period: int = 0,
        oversampling: float = 10.0,
        synthetic_weight: float = 0.125,
        transfer_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(dropouts) < len(widths):
            raise InputError(f"CaGNetLoss has {len(widths)} widths. Give as many dropouts.")
        self.widths, self.dropouts = widths, dropouts
        self.kl_weight, self.mmd_weight = kl_weight, mmd_weight
        self.real_weight, self.generated_weight = real_weight, generated_weight
        self.period, self.oversampling = period, oversampling
        self.synthetic_weight, self.transfer_weight = synthetic_weight, transfer_weight

    def create_layers(self, model: Any, probe: Outputs) -> None:
        shared = model.classifier.shared
        sizes = (self.dimensions + shared.in_features, *self.widths)
        layers: list[nn.Module] = []
        for pair, rate in zip(pairwise(sizes), self.dropouts, strict=False):
            layers += [nn.Linear(*pair), nn.Sequential(nn.LeakyReLU(SLOPE), nn.Dropout(rate))]
        last = nn.Linear(sizes[-1], shared.in_features)
        self.generator = nn.Sequential(*layers, last, nn.Sigmoid())
        self.discriminator = nn.Linear(shared.out_features, 1)

    def judge(self, classifier: Any, rows: Tensor, learns: bool = True) -> Tensor:
        """Return the discriminator's scores. Without ``learns``, the weights get no gradient."""
        return _linear(self.discriminator, classifier.hidden_units(rows, learns), learns).sigmoid()

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        classifier = model.classifier
        context, classifier.latest = classifier.latest, None
        classes, real, codes = self.sampled(batch, context.features.detach(), context.code.detach())
        synthetic = bool(self.period and model.iteration // self.period % 2)
        if synthetic:
            chances = torch.ones_like(self.class_vectors[:, 0])
            chances[self.seen_classes :] = self.oversampling
            classes = chances.multinomial(len(batch.images) * self.pixels, True)
            codes = torch.randn(len(classes), 1, codes.shape[2], device=codes.device)
        fake = self.generator(self.conditioned(classes, codes))
        labelled = resized_labels(batch.labels, context.mean.shape[2:]) < len(self.class_vectors)
        mmd = maximum_mean_discrepancy(real, real if synthetic else fake, BANDWIDTHS)
        on_real_features = {
            "real": self.real_weight * self.cross_entropy(batch.student.logits, batch.labels),
            "kl": self.kl_weight
            * gaussian_divergence(context.mean, context.log_variance, labelled),
            "mmd": self.mmd_weight * MMD_SCALE * mmd,
            "discriminator": absolute_error(self.judge(classifier, real), 1)
            + absolute_error(self.judge(classifier, fake.detach()), 0),
            "adversarial": absolute_error(self.judge(classifier, fake, learns=False), 1),
        }
        for_classifier, for_generator = (
            row_cross_entropy(logits, classes)
            for logits in (classifier.row_logits(fake.detach()), classifier.row_logits(fake, False))
        )
        weight = self.synthetic_weight if synthetic else self.generated_weight
        return {
            # Times zero, so that every process still has a gradient for every layer.
            **{name: term * (not synthetic) for name, term in on_real_features.items()},
            "generated": weight * for_classifier,
            "transfer": self.transfer_weight * synthetic * for_generator,
        }
