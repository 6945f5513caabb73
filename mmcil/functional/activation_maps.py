"""The losses of SEAM (Wang et al., 2020) and EPS (Lee et al., 2021).

Maps are ``(B, 1 + K, h, w)`` with background first, and ``tags`` are ``(B, 1 + K)`` flags.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-5
HARDEST_SHARE = 0.2


def peak_normalised(maps: Tensor) -> Tensor:
    """Stretch each map's positive part to the range from 0 to 1."""
    maps = maps.relu()
    low, high = maps.amin((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)
    return (maps - low - EPSILON).relu() / (high - low + EPSILON)


def strongest_only(maps: Tensor) -> Tensor:
    """Keep each pixel's strongest class, and give background the rest."""
    strongest = maps[:, 1:].amax(1, keepdim=True)
    return torch.cat([1 - strongest, maps[:, 1:] * (maps[:, 1:] == strongest)], 1)


def correlate(maps: Tensor, features: Tensor) -> Tensor:
    """SEAM's pixel correlation: average maps over pixels with like ``(B, D, h, w)`` features."""
    directions = features.flatten(2) / (features.flatten(2).norm(dim=1, keepdim=True) + EPSILON)
    affinity = (directions.mT @ directions).relu()
    return (maps.flatten(2) @ (affinity / (affinity.sum(1, keepdim=True) + EPSILON))).view_as(maps)


def tag_loss(maps: Tensor, tags: Tensor) -> Tensor:
    """Return the sigmoid cross-entropy of each class's mean logit."""
    return F.binary_cross_entropy_with_logits(maps[:, 1:].mean((2, 3)), tags[:, 1:].to(maps))


def quiet_quarter_loss(maps: Tensor, tags: Tensor) -> Tensor:
    """Return the mean activation of the quarter of each image where its classes are weakest."""
    strongest = (maps * tags[..., None, None])[:, 1:].amax(1).flatten(1)
    return strongest.topk(max(strongest.shape[1] // 4, 1), largest=False).values.relu().mean()


def cross_view_loss(refined: Tensor, other_view: Tensor) -> Tensor:
    """SEAM's cross regularisation: the hardest fifth of the distances from the other view."""
    distances = (strongest_only(other_view.detach()) - refined).abs().flatten(1)
    return distances.topk(max(int(distances.shape[1] * HARDEST_SHARE), 1)).values.mean()


def saliency_loss(logits: Tensor, saliency: Tensor, tags: Tensor, overlap: float) -> Tensor:
    """EPS: the squared error between the combined maps and the ``(B, 1, h, w)`` saliency.

    A tagged class is foreground if over ``overlap`` of its region is salient, and else background.
    """
    maps = logits.softmax(1)
    regions = maps.detach().round()
    salient = (regions * saliency.round()).sum((2, 3)) / (regions + 1e-4).sum((2, 3)) > overlap
    salient[:, 0] = False
    foreground, background = (
        (maps * (tags * side)[..., None, None]).sum(1, keepdim=True) for side in (salient, ~salient)
    )
    return F.mse_loss((foreground + 1 - background) / 2, saliency.to(maps))
