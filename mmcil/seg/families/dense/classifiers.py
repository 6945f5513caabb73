"""A head's last layer, ``conv_seg``: ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits.

Each has a ``weight`` with one row per class, which is what grows.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.data.embeddings import class_vectors
from mmcil.engine.speed.precision import Float32Layer, full_precision
from mmcil.errors import InputError


class Classifier(Float32Layer):
    """The base class of ``method.classifier``, which computes a head's logits in float32.

    A subclass defines :meth:`classify` and has a ``weight`` with a row for each class. Its
    constructor gets the ``layer`` that it replaces, and ``classes`` and ``step_index`` if it
    takes them.
    """

    _input: Tensor | None = None

    def classify(self, features: Tensor) -> Tensor:
        """Map ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        self._input = features
        with full_precision(features):
            return self.classify(features.to(self.weight.dtype))

    def take_input(self) -> Tensor | None:
        """Return the features of the latest call, and let go of them."""
        features, self._input = self._input, None
        return features


class LinearClassifier(Classifier, nn.Conv2d):
    """A stock head's own convolution."""

    def classify(self, features: Tensor) -> Tensor:
        return self._conv_forward(features, self.weight, self.bias)


class DilatedSum(LinearClassifier):
    """The sum of one 3x3 convolution per dilation. Their weights lie side by side in each row."""

    def __init__(self, in_channels: int, out_channels: int, dilations: Sequence[int]) -> None:
        nn.Conv2d.__init__(self, in_channels * len(dilations), out_channels, 3)
        self.dilations = dilations

    def _conv_forward(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        parts = zip(weight.chunk(len(self.dilations), 1), self.dilations, strict=True)
        first, *others = (
            F.conv2d(features, part, None if i else bias, padding=rate, dilation=rate)
            for i, (part, rate) in enumerate(parts)
        )
        return sum(others, first)


@MODELS.register_module()
class CosineClassifier(LinearClassifier):
    """Eq. 4.2: ``scale`` times the cosine between a pixel's feature and each class's prototype.

    It maps ``(B, D, h, w)`` features to ``(B, C, h, w)`` logits.

    Args:
        layer: The convolution that it replaces.
        scale: The temperature.
    """

    def __init__(self, layer: nn.Conv2d, scale: float = 10.0) -> None:
        if layer.kernel_size != (1, 1):
            raise InputError(
                "CosineClassifier needs one feature per pixel. Set model.decode_head.channels."
            )
        nn.Conv2d.__init__(self, layer.in_channels, layer.out_channels, 1, bias=False)
        self.scale = scale

    def init_weights(self) -> None:
        """A head's own small weights would make the prototypes turn too fast."""
        self.reset_parameters()

    def classify(self, features: Tensor) -> Tensor:
        return F.conv2d(F.normalize(features, dim=1), self.scale * F.normalize(self.weight, dim=1))


@MODELS.register_module()
class EmbeddingClassifier(Classifier):
    """Eq. 4.10: the product of a pixel's projected feature with each class's fixed vector.

    The vectors are its ``(C, E)`` ``weight``, so a checkpoint needs no other file.

    Args:
        layer: The convolution that it replaces, and whose form its projection takes.
        dimensions: ``E``.
        vectors: Arguments of :func:`~mmcil.data.embeddings.class_vectors`, read at the start
            of training.
        fold: Multiply the vectors into the projection, so that no ``E``-channel map exists.
    """

    def __init__(
        self,
        layer: nn.Conv2d,
        dimensions: int,
        vectors: Mapping[str, Any] | None = None,
        fold: bool = True,
    ) -> None:
        super().__init__()
        self.out_channels, self.vectors, self.fold = layer.out_channels, vectors, fold
        self.projection: LinearClassifier
        if isinstance(layer, DilatedSum):
            channels = layer.in_channels // len(layer.dilations)
            self.projection = DilatedSum(channels, dimensions, layer.dilations)
        else:
            self.projection = LinearClassifier(layer.in_channels, dimensions, 1)
        self.register_buffer("weight", torch.zeros(layer.out_channels, dimensions))

    def init_weights(self) -> None:
        """Read the vectors."""
        if self.vectors:
            self.weight.copy_(torch.from_numpy(class_vectors(**self.vectors)))

    def classify(self, features: Tensor) -> Tensor:
        projection: Any = self.projection
        if not self.fold:
            return F.conv2d(projection.classify(features), self.weight[..., None, None])
        weight = torch.tensordot(self.weight, projection.weight, 1)
        return projection._conv_forward(features, weight, self.weight @ projection.bias)
