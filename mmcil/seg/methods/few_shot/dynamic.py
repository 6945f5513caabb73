"""Dynamic weight imprinting: a learned scale per channel turns mean features into prototypes."""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import HOOKS, MODELS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods.few_shot.imprinting import ClassMeans, MaskedPoolingHook
from mmcil.seg.methods.losses import BatchLoss, PixelCrossEntropyLoss

SCALE = "losses.episodes.scale"
SHOT_COUNTS = (1, 2, 5)


@HOOKS.register_module()
class ClassMeansHook(MaskedPoolingHook):
    """Leaves every base image's class means in the checkpoint, as support for the episodes.

    Each class has an ``(images, D)`` tensor.
    """

    classifier_type = "CosineClassifier"

    def update(self, classifier: Any, means: ClassMeans) -> None:
        self.means = means

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["class_means"] = self.means


@MODELS.register_module()
class ImprintEpisodeLoss(BatchLoss):
    """Cross-entropy while one base class has a prototype generated from 1, 2 or 5 images.

    It takes ``(B, D, h, w)`` head features and ``(B, H, W)`` labels. The thesis gives no equation.

    Name it ``episodes``. Each group of images is an episode, for a class that it shows.

    Args:
        start_from: The checkpoint of a :class:`ClassMeansHook` pass.
        has_background: Whether channel 0 is background, which is never replaced.
        images: Images per episode.
        **kwargs: ``loss_weight``.
    """

    def __init__(
        self, start_from: str, has_background: bool = True, images: int = 8, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.start_from, self.first_class, self.images = start_from, int(has_background), images
        self.cross_entropy = PixelCrossEntropyLoss(avg_non_ignore=True)

    def create_layers(self, model: Any, probe: Outputs) -> None:
        channels = probe.head_features.shape[1]
        self.scale = nn.Parameter(torch.full((channels,), channels**-0.5))

    @cached_property
    def support(self) -> ClassMeans:
        """The base images' class means."""
        return read_checkpoint(self.start_from)["class_means"]

    def prototypes(self, weight: Tensor, labels: Tensor) -> Tensor:
        """Return the classifier's weight with one row generated."""
        shown = [c for c in labels.unique().tolist() if c >= self.first_class and c in self.support]
        if not shown:
            return weight + 0 * self.scale.sum()
        label = shown[int(torch.randint(len(shown), ()))]
        count = SHOT_COUNTS[int(torch.randint(len(SHOT_COUNTS), ()))]
        means = self.support[label]
        generated = self.scale * means[torch.randperm(len(means))[:count]].mean(0).to(weight)
        return torch.cat([weight[:label], generated.view(1, -1, 1, 1), weight[label + 1 :]])

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        classifier = model.classifier
        features = F.normalize(batch.student.head_features.float(), dim=1)
        episodes = zip(features.split(self.images), batch.labels.split(self.images), strict=True)
        logits = [
            F.conv2d(own, F.normalize(self.prototypes(classifier.weight, labels), dim=1))
            for own, labels in episodes
        ]
        scaled = classifier.scale * torch.cat(logits)
        return {"episodes": self.cross_entropy(scaled, batch.labels, ignore_index=IGNORED)}


@HOOKS.register_module()
class DynamicImprintHook(MaskedPoolingHook):
    """DWI: a new class's prototype is the learned scale times its shots' mean unit feature.

    It pools ``(D, h, w)`` features into ``(D,)`` rows. The thesis gives no equation.

    Args:
        previous_checkpoint: Holds the scale, which this hook passes on to the next step.
        **kwargs: ``old_classes``.
    """

    classifier_type = "CosineClassifier"

    def __init__(self, previous_checkpoint: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.previous_checkpoint = previous_checkpoint

    def update(self, classifier: Any, means: ClassMeans) -> None:
        self.scale = read_checkpoint(self.previous_checkpoint).get("method_state", {}).get(SCALE)
        if self.scale is None:
            raise InputError(
                f"{self.previous_checkpoint} has no learned scale. Give method.first_step a "
                "refinement with an ImprintEpisodeLoss named episodes."
            )
        for label, rows in means.items():
            classifier.weight[label, :, 0, 0] = self.scale.to(rows) * rows.mean(0)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["method_state"][SCALE] = self.scale
