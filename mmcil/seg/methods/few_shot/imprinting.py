"""Sets classifier rows from the masked means of the shots' features."""

from abc import abstractmethod
from collections import defaultdict
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from mmengine.dist import all_gather_object
from mmseg.registry import HOOKS
from torch import Tensor

from mmcil.functional import resized_labels
from mmcil.functional.pooling import masked_means
from mmcil.labels import IGNORED
from mmcil.seg.methods.passes import PassHook

ClassMeans = dict[int, Tensor]
"""By label, the ``(images, D)`` mean feature of its pixels in each image that has some."""


class MaskedPoolingHook(PassHook):
    """Gathers each class's mean feature in each image, over all processes.

    Args:
        old_classes: Labels below this are pooled only if ``pools_old_classes`` is set.
    """

    unit_features: ClassVar[bool] = True
    pools_old_classes: ClassVar[bool] = False

    def __init__(self, old_classes: int = 0) -> None:
        self.old_classes = old_classes
        self._means: list[tuple[int, str, Tensor]] = []

    @abstractmethod
    def update(self, classifier: Any, means: ClassMeans) -> None:
        """Update the classifier from the class means."""

    def visit(self, model: Any, sample: Any) -> None:
        features, labels = sample.outputs.head_features[0].float(), sample.gt_sem_seg.data
        left, right, top, bottom = padding = sample.get("img_padding_size", (0, 0, 0, 0))
        if any(padding):
            size = sample.image.shape[2] - top - bottom, sample.image.shape[3] - left - right
            labels = F.pad(resized_labels(labels, size), padding, value=IGNORED)
        first = 0 if self.pools_old_classes else self.old_classes
        counts = labels.flatten().bincount(minlength=model.out_channels)
        present = counts[first : model.out_channels].nonzero()[:, 0] + first
        masks = labels == present[:, None, None]
        means = masked_means(features, masks, self.unit_features, model.align_corners).cpu()
        for label, mean in zip(present.tolist(), means, strict=True):
            self._means.append((label, sample.img_path, mean.clone()))

    def finish(self, model: Any) -> None:
        gathered = [found for share in all_gather_object(self._means) for found in share]
        by_label = defaultdict(list)
        for label, _, mean in sorted(gathered, key=lambda found: found[:2]):
            by_label[label].append(mean)
        classifier = model.classifier
        stacked = {c: torch.stack(rows).to(classifier.weight) for c, rows in by_label.items()}
        self.update(classifier, stacked)


@HOOKS.register_module()
class ImprintHook(MaskedPoolingHook):
    """Eq. 4.3: a new class's prototype is the unit sum of its shots' unit mean directions.

    It pools ``(D, h, w)`` features into ``(D,)`` rows.
    """

    classifier_type = "CosineClassifier"

    def update(self, classifier: Any, means: ClassMeans) -> None:
        for label, rows in means.items():
            classifier.weight[label, :, 0, 0] = F.normalize(F.normalize(rows).sum(0), dim=0)


@HOOKS.register_module()
class AdaptiveProxyHook(MaskedPoolingHook):
    """AMP: each class in the shots moves to its proxy, the unit mean of its raw features.

    It pools ``(D, h, w)`` features into ``(D,)`` rows. The thesis gives no equation.

    Args:
        kept: The share of an old class's row that stays.
        **kwargs: ``old_classes``.
    """

    classifier_type = "LinearClassifier"
    unit_features = False
    pools_old_classes = True

    def __init__(self, kept: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kept = kept

    def update(self, classifier: Any, means: ClassMeans) -> None:
        for label, rows in means.items():
            kept = self.kept if label < self.old_classes else 0
            proxy = F.normalize(rows.mean(0), dim=0)[:, None, None]
            classifier.weight[label] = kept * classifier.weight[label] + (1 - kept) * proxy
            classifier.bias[label] = 0
