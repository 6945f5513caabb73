"""Loss mathematics as tensor functions. Needs torch only."""

from mmcil.functional.driver import pixel_sums
from mmcil.functional.strip import Strip, Term, differentiate, softmax_loss
from mmcil.functional.terms import (
    binary_cross_entropy,
    binary_distillation,
    cross_entropy,
    distillation,
    mib_loss,
    unbiased_cross_entropy,
    unbiased_distillation,
)
from mmcil.functional.upsampling import Resize, upsampled_argmax

__all__ = [
    "Resize",
    "Strip",
    "Term",
    "binary_cross_entropy",
    "binary_distillation",
    "cross_entropy",
    "differentiate",
    "distillation",
    "mib_loss",
    "pixel_sums",
    "softmax_loss",
    "unbiased_cross_entropy",
    "unbiased_distillation",
    "upsampled_argmax",
]
