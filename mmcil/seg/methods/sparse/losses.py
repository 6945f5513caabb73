"""Partial cross-entropy and the unlabeled loss.

Labels are ``(B, H, W)``: a class, ``UNLABELLED`` (254), or the ignored index for padding.
"""

from functools import partial
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor

from mmcil import functional
from mmcil.errors import InputError, check_choice
from mmcil.functional import Strip, Term
from mmcil.labels import UNLABELLED
from mmcil.seg.methods.image_classes import tagged_classes
from mmcil.seg.methods.losses import PixelLoss, SupervisedLoss


def _image_weights(pixels: Tensor) -> Tensor:
    """Return the ``(B, 1)`` factors that make each image's sum over ``pixels`` a mean."""
    return 1 / pixels.flatten(1).count_nonzero(1)[:, None].clamp_min(1).double()


class _PerImageMean(PixelLoss):
    """A mean within each image, and then over the images. An image with no such pixel adds zero."""

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        raise TypeError("This loss's term depends on the batch. Call term_for().")

    def normaliser(self, labels: Tensor, ignore_index: int) -> Tensor | float:
        return len(labels)


@MODELS.register_module()
class PartialCrossEntropyLoss(_PerImageMean, SupervisedLoss):
    """Eq. 5.1: cross-entropy on the labelled pixels.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels.
    """

    def term_for(self, logits: Tensor, labels: Tensor, samples: Any, ignore_index: int) -> Term:
        weights = _image_weights((labels != ignore_index) & (labels != UNLABELLED))
        return partial(
            functional.partial_cross_entropy, image_weights=weights, class_weight=self.class_weight
        )


@MODELS.register_module()
class UnlabeledLoss(_PerImageMean):
    """Eq. 5.2 and 5.3: an unlabelled pixel is background, an old class, or a class of its image.

    It takes ``(B, C, h, w)`` logits and ``(B, H, W)`` labels. Eq. 5.4 adds it to Eq. 5.1.

    Args:
        classes_from: Where a class must be marked: in the whole ``image``, or in the ``crop``.
            With ``nowhere`` only background and old classes are allowed, which is PCE + bkg.
            Outside a step only the crop is known.
        has_background: Whether channel 0 is background.
        old_classes: Channels of the previous model.
        loss_weight: λ.
        loss_name: Its name in the log.
    """

    def __init__(
        self,
        classes_from: str = "image",
        has_background: bool = True,
        old_classes: int = 0,
        loss_weight: float = 1.0,
        loss_name: str = "loss_unlabeled",
    ) -> None:
        super().__init__(loss_weight, loss_name)
        check_choice("classes_from of UnlabeledLoss", classes_from, ("image", "crop", "nowhere"))
        self.classes_from, self.always = classes_from, max(old_classes, int(has_background))
        if classes_from == "nowhere" and not self.always:
            raise InputError("PCE + bkg needs a background class, and the scenario has none.")

    def allowed(self, logits: Tensor, labels: Tensor, samples: Any) -> Tensor:
        """Return ``(B, C)`` flags of the classes that each image's unlabelled pixels may be."""
        flags = torch.zeros(len(logits), logits.shape[1] + 1, device=logits.device)
        if self.classes_from == "image" and samples and "image_classes" in samples[0]:
            flags[:, :-1] = tagged_classes(samples, logits)
        elif self.classes_from != "nowhere":
            flags.scatter_(1, labels.flatten(1).long().clamp_max(logits.shape[1]), 1)
        flags[:, : self.always] = 1
        # An image of which nothing is known allows everything, so its loss is zero.
        return flags[:, :-1].where(flags[:, :-1].any(1, keepdim=True), 1)

    def term_for(self, logits: Tensor, labels: Tensor, samples: Any, ignore_index: int) -> Term:
        return partial(
            functional.unlabelled_loss,
            image_weights=_image_weights(labels == UNLABELLED),
            allowed=self.allowed(logits, labels, samples),
        )
