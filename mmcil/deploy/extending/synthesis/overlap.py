"""Measures how far a segmentor's new classes have moved into old ones that no real image shows.

A synthesised tile is a far clearer example of its class than a real object is, so a new class
can leave the tile alone and still take the real objects. Enlarged and faded tiles are as
doubtful as real objects, and training has not seen them.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import cv2
import mmcv
import torch
from torch import Tensor

ZOOM, CONTRASTS, GREY = 2, (1.0, 0.5, 0.3), 120
SPARED_SHARE = 0.9
"""An old class should keep this share of its pixels."""
MARGIN = 0.8
"""In logits. A new class leads by about this much more on real objects than on faded tiles."""
LEAST_AREA = 0.25
"""In tiles. An old class that the old model finds in less is not measured."""


def _logits(network: Any, image: Tensor) -> Tensor:
    """Return ``(pixels, C)`` logits for a ``(3, H, W)`` BGR image."""
    inputs = network.data_preprocessor({"inputs": [image]})["inputs"]
    return network.outputs(inputs).logits[0].flatten(1).T.float().cpu()


@torch.no_grad()
def needed_shifts(old: Any, new: Any, tiles: Sequence[str], classes: Sequence[int]) -> Tensor:
    """Return how far each new class's bias must fall for each old class to keep its pixels.

    Args:
        old: The network with ``K`` classes. Its predictions say which pixels are whose.
        new: The extended network, with ``C`` classes.
        tiles: Files of synthesised tiles.
        classes: The old classes to measure.

    Returns:
        ``(len(classes), C - K)``, in logits and never negative.
    """
    owners, leads = [], []
    for path, contrast in product(tiles, CONTRASTS):
        pixels = torch.from_numpy(cv2.resize(mmcv.imread(path), None, fx=ZOOM, fy=ZOOM))
        image = GREY + contrast * (pixels.permute(2, 0, 1).float() - GREY)
        before, after = _logits(old, image), _logits(new, image)
        owners.append(before.argmax(1))
        leads.append(after[:, before.shape[1] :] - after[:, : before.shape[1]].amax(1, True))
    owner, lead = torch.cat(owners), torch.cat(leads)
    needed = torch.zeros(len(classes), lead.shape[1])
    for row, label in zip(needed, classes, strict=True):
        if len(own := lead[owner == label]) >= LEAST_AREA * len(owners[0]):
            largest = own.kthvalue(math.ceil(SPARED_SHARE * len(own)), 0).values
            row[:] = (largest + MARGIN).clamp_min(0)
    return needed
