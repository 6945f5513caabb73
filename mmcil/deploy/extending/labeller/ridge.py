"""Finds the folder's classes in other images, by ridge regression on frozen features.

This is a small version of the closed-form head. Unlabelled images enter the Gram matrix as
negatives. That teaches the fit what other things look like, but lowers the scores of true objects.
Each class's scores are therefore divided by their cross-validated mean on labelled objects.
"""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcil.deploy.extending.labeller.features import normalised_image
from mmcil.functional import resized
from mmcil.functional.ridge import Sums
from mmcil.functional.smoothing import sharpened
from mmcil.labels import IGNORED, UNLABELLED

RIDGE, FOLDS, REFITS = 0.03, 8, 2
DOUBTFUL, INSIDE, SURE, SURE_TO_REFIT = 0.45, 0.6, 0.9, 1.1
"""Score thresholds, where 1 is the mean on a class's own pixels. An object is a connected region
above ``INSIDE`` with at least one pixel above ``SURE``."""
LEAST_RESPONSE = 0.3
"""The held-out mean counts as at least this share of the mean on fitted objects. A class with
one image has no held-out mean."""
MOST_SIDE = 512


def regions(scores: Tensor, sure: float) -> np.ndarray:
    """Turn ``(K, h, w)`` scores into a map of class indices, ``IGNORED`` and ``UNLABELLED``."""
    best, positions = (part.cpu().numpy() for part in scores.max(0))
    labels = np.where(best > DOUBTFUL, np.uint8(IGNORED), np.uint8(UNLABELLED))
    for position in np.unique(positions[best > sure]):
        inside = (positions == position) & (best > INSIDE)
        _, parts = cv2.connectedComponents(inside.astype(np.uint8), connectivity=4)
        labels[np.isin(parts, parts[inside & (best > sure)])] = position
    return labels


def _shares(labels: np.ndarray, classes: Sequence[int], features: Tensor) -> dict[int, Tensor]:
    """Return, by position in ``classes``, the share of each patch that the class covers."""
    grid = features.size(1), features.size(2)
    return {
        position: F.adaptive_avg_pool2d(torch.from_numpy(own)[None].to(features), grid).flatten()
        for position, label in enumerate(classes)
        if (own := labels == label).any()
    }


class Labeller:
    """A ridge classifier of patch features, fitted to labelled images in order to label others.

    Args:
        classes: The labels to find.
        features: Returns the ``(D, h, w)`` features of an image file.
    """

    weights: Tensor

    def __init__(self, classes: Sequence[int], features: Callable[[str], Tensor]) -> None:
        self.classes, self.features = list(classes), features

    def _solve(self, sums: Sums) -> None:
        """Set the weights. ``sums`` has a row per class for each fold, then for pseudo-labels."""
        shape = FOLDS + 1, len(self.classes), -1
        parts, targets = sums.solve(RIDGE, 0, None).reshape(shape), sums.classes.reshape(shape)[:-1]
        weights, patches = parts.sum(0), targets[..., 0].sum(0).clamp_min(1e-12)
        fitted = (weights * targets).sum((0, 2)) / patches
        held_out = ((weights - parts[:-1]) * targets).sum((0, 2)) / patches
        response = held_out.maximum(LEAST_RESPONSE * fitted).clamp_min(1e-12)
        self.weights = (weights / response[:, None]).float()

    def _scores(self, features: Tensor) -> Tensor:
        return torch.tensordot(self.weights[:, 1:], features, 1) + self.weights[:, :1, None]

    def fit(self, labelled: Iterable[tuple[str, np.ndarray]], unlabelled: Sequence[str]) -> None:
        """Fit to images and their label maps, then refit with confident pseudo-labels added."""
        count, sums = len(self.classes), None
        seen = [0] * count
        for path, labels in labelled:
            features = self.features(path)
            sums = sums or Sums.zeros(len(features), (FOLDS + 1) * count, features.device)
            rows = {}
            for position, share in _shares(labels, self.classes, features).items():
                rows[seen[position] % FOLDS * count + position] = share
                seen[position] += 1
            sums.add(features.flatten(1).T, rows, first_sight=True)
        assert sums is not None
        for path in unlabelled:
            sums.add(self.features(path).flatten(1).T, {}, first_sight=True)
        self._solve(sums)
        for _ in range(REFITS):
            sums.classes[-count:] = 0
            for features in map(self.features, unlabelled):
                found = regions(self._scores(features), SURE_TO_REFIT)
                shares = _shares(found, range(count), features)
                rows = {FOLDS * count + position: share for position, share in shares.items()}
                sums.add(features.flatten(1).T, rows, first_sight=False)
            self._solve(sums)

    def __call__(self, path: str, height: int, width: int) -> np.ndarray:
        """Return an image's labels. Uncertain pixels are ``IGNORED``."""
        scores = self._scores(self.features(path))
        if scores.max() <= DOUBTFUL:
            return np.full((height, width), UNLABELLED, np.uint8)
        scores = sharpened(scores[None], normalised_image(path).to(scores.device))
        shrink = max(height / MOST_SIDE, width / MOST_SIDE, 1)
        size = [max(round(side / shrink), 1) for side in (height, width)]
        table = np.arange(256, dtype=np.uint8)
        table[: len(self.classes)] = self.classes
        labels = table[regions(resized(scores, size)[0], SURE)]
        return cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
