"""The base classes of a segmentor's losses, and plain cross-entropy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from mmengine.dist import all_reduce, is_distributed
from mmseg.registry import MODELS
from torch import Tensor

from mmcil import functional
from mmcil.engine.methods.named_loss import NamedLoss
from mmcil.functional import Strip, Term
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.seg.families.dense.outputs import Batch, Outputs


class BatchLoss(NamedLoss, ABC):
    """A loss of one or more terms, which may use the images, the model and layers of its own.

    Those layers train with the model and pass from stage to stage, but are no part of its
    final ``state_dict``.
    """

    def create_layers(self, model: Any, probe: Outputs) -> None:
        """Create any layers whose sizes follow from the model's outputs on a small image."""

    @abstractmethod
    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        """Return the terms by their names in the log."""

    def forward(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        return {name: self.loss_weight * term for name, term in self.terms(model, batch).items()}


class PixelLoss(NamedLoss, ABC):
    """A loss that the strip-wise driver runs. By default, a mean over all pixels."""

    @abstractmethod
    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        """Return the loss summed over a strip, and its gradient."""

    def term_for(self, logits: Tensor, labels: Tensor, samples: Any, ignore_index: int) -> Term:
        """Return the term for one batch. A loss that depends on each image overrides this."""
        return self.term

    def normaliser(self, labels: Tensor, ignore_index: int) -> Tensor | float:
        """Return what the sum over ``(B, H, W)`` labels is divided by."""
        return labels.numel()

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = IGNORED,
        teacher_logits: Tensor | None = None,
    ) -> Tensor:
        """Take ``(B, C, h, w)`` logits at any resolution, as a stock ``loss_decode`` would."""
        options: dict[str, Any] = dict(pixel_weight=weight, ignore_index=ignore_index)
        return pixel_losses([self], logits, labels, teacher_logits, **options)[0]


def pixel_losses(
    losses: Sequence[PixelLoss],
    logits: Tensor,
    labels: Tensor,
    teacher_logits: Tensor | None,
    samples: Sequence[Any] | None = None,
    **options: Any,
) -> list[Tensor]:
    """Return several weighted losses from one pass. ``options`` go to ``pixel_sums``."""
    terms = [loss.term_for(logits, labels, samples, options["ignore_index"]) for loss in losses]
    sums = functional.pixel_sums(terms, logits, labels, teacher_logits, **options)
    return [
        total * (loss.loss_weight / loss.normaliser(labels, options["ignore_index"]))
        for loss, total in zip(losses, sums, strict=True)
    ]


class SupervisedLoss(PixelLoss, ABC):
    """A loss on labels, with the keys and normaliser of mmseg's ``CrossEntropyLoss``.

    Args:
        class_weight: One weight per channel. The loss is then divided by the pixels' summed
            weights, to which ignored pixels add nothing.
        avg_non_ignore: Divide by the number of pixels that count, instead of by all pixels.
        **kwargs: ``loss_weight`` and ``loss_name``.
    """

    counts_unlabelled: ClassVar[bool] = False
    class_weight: Tensor | None

    def __init__(
        self,
        class_weight: Sequence[float] | None = None,
        avg_non_ignore: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.avg_non_ignore = avg_non_ignore
        weights = None if class_weight is None else torch.tensor(class_weight, dtype=torch.float32)
        self.register_buffer("class_weight", weights, persistent=False)

    def normaliser(self, labels: Tensor, ignore_index: int) -> Tensor | float:
        if self.class_weight is None and not self.avg_non_ignore:
            return labels.numel()
        unlabelled = labels == UNLABELLED
        labelled = (labels != ignore_index) & ~unlabelled
        weights = (
            1.0 if self.class_weight is None else self.class_weight[(labels * labelled).long()]
        )
        total = (labelled * weights).sum() + self.counts_unlabelled * unlabelled.sum()
        if is_distributed():
            # Gradients are averaged over all images, so each must count with the mean weight.
            sums = torch.stack([total, total.new_full((), len(labels))])
            all_reduce(sums)
            total = len(labels) * sums[0] / sums[1]
        return total.clamp_min(1e-6)


@MODELS.register_module()
class PixelCrossEntropyLoss(SupervisedLoss):
    """Eq. 3.2: plain cross-entropy, computed in strips.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels. It is also Eq. 4.1.
    """

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.cross_entropy(strip, self.class_weight)
