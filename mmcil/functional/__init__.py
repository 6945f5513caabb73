"""Loss mathematics as tensor functions. Needs torch only."""

from mmcil.functional.driver import pixel_sums
from mmcil.functional.ridge import Sums
from mmcil.functional.smoothing import sharpened
from mmcil.functional.strip import Strip, Term, differentiate, softmax_loss
from mmcil.functional.terms import (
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
from mmcil.functional.upsampling import Resize, resized, resized_labels, upsampled_argmax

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
