"""Local POD: distils the means of squared activations along the rows and columns of cells."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmcil.seg import Batch, BatchLoss


def local_pod(ours: Tensor, theirs: Tensor, grids: Sequence[int] = (1, 2, 4)) -> Tensor:
    """Return the mean over images of the distance between two ``(B, D, h, w)`` maps' descriptors.

    Rows and columns that do not fill a grid's cells are left out.
    """
    dtype = torch.promote_types(ours.dtype, torch.float32)
    # Pooling is linear, so the difference is pooled once.
    gap = ours.to(dtype).square() - theirs.to(dtype).square()
    parts = []
    for grid in grids:
        height, width = gap.shape[2] // grid, gap.shape[3] // grid
        if height and width:
            cells = gap[..., : height * grid, : width * grid]
            cells = cells.unflatten(3, (grid, width)).unflatten(2, (grid, height))
            parts += [cells.mean(3).flatten(1), cells.mean(5).flatten(1)]
    return torch.linalg.vector_norm(torch.cat(parts, 1), dim=1).mean()


@MODELS.register_module()
class LocalPODLoss(BatchLoss):
    """The mean of :func:`local_pod` over the encoder's levels, the head's features and the logits.

    Each is a ``(B, D, h, w)`` map of both networks. If the backbone ends in leaky ReLUs, its
    levels are compared as they were before those.

    It is scaled by the root of all classes over the new ones.

    Args:
        old_classes: Channels of the previous model.
        classes: This step's.
        feature_weight: The weight of each feature map.
        logit_weight: That of the logits, whose new classes are added to background's.
        **kwargs: ``loss_weight``.
    """

    needs_teacher = True
    needs_background = True

    def __init__(
        self,
        old_classes: int,
        classes: int,
        feature_weight: float = 0.01,
        logit_weight: float = 0.0005,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.old_classes, self.scale = old_classes, math.sqrt(classes / (classes - old_classes))
        self.feature_weight, self.logit_weight = feature_weight, logit_weight

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        student, teacher = batch.student, batch.teacher
        slope = None if model.with_neck else getattr(model.backbone, "negative_slope", None)
        maps = (
            [*(F.leaky_relu(x, 1 / slope) if slope else x for x in own.features), own.head_features]
            for own in (student, teacher)
        )
        terms = [self.feature_weight * local_pod(*pair) for pair in zip(*maps, strict=True)]
        logits, old = student.logits, self.old_classes
        background = logits[:, :1] + logits[:, old:].sum(1, keepdim=True)
        merged = torch.cat([background, logits[:, 1:old]], 1)
        terms.append(self.logit_weight * local_pod(merged, teacher.logits))
        return {"pod": self.scale * torch.stack(terms).mean()}
