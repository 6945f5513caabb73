"""Loss mathematics as tensor functions. Needs torch only."""

from mmcil.functional.pixels.driver import pixel_sums
from mmcil.functional.pixels.strip import Strip, Term, differentiate, softmax_loss
from mmcil.functional.pixels.terms import (
    binary_cross_entropy,
    binary_distillation,
    binary_pseudo_mask_loss,
    cross_entropy,
    distillation,
    mib_loss,
    partial_cross_entropy,
    restricted_cross_entropy,
    unbiased_cross_entropy,
    unbiased_distillation,
    unlabelled_loss,
)
from mmcil.functional.pixels.upsampling import Resize, resized, resized_labels, upsampled_argmax
from mmcil.functional.ridge import Sums
from mmcil.functional.smoothing import sharpened

__all__ = [
    "Resize",
    "Strip",
    "Sums",
    "Term",
    "binary_cross_entropy",
    "binary_distillation",
    "binary_pseudo_mask_loss",
    "cross_entropy",
    "differentiate",
    "distillation",
    "mib_loss",
    "partial_cross_entropy",
    "pixel_sums",
    "resized",
    "resized_labels",
    "restricted_cross_entropy",
    "sharpened",
    "softmax_loss",
    "unbiased_cross_entropy",
    "unbiased_distillation",
    "unlabelled_loss",
    "upsampled_argmax",
]
