"""Chooses which ``--old`` and ``--unlabelled`` images to hold out, and weights the rest."""

import math
from collections import Counter
from collections.abc import Collection, Sequence, Set

import numpy as np

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 25
"""The share of each class's images to hold out, and the limit on their number."""
TAUGHT_SHARE = 0.6
"""Of the real images in a batch, at least this share shows one of the folder's classes."""
TRUE_LABEL_WEIGHT = 2.0


def hold_out(shown: Sequence[Set[int]], every_class: bool) -> list[bool]:
    """Flag a share of each class's images for holding out, and of the images without any class.

    With ``every_class`` the share is rounded up, so that no class goes unmeasured.
    """
    rounded = math.ceil if every_class else math.floor
    seen: Counter[int] = Counter()
    held: Counter[int] = Counter()
    chosen = []
    for classes in (own or {-1} for own in shown):
        seen.update(classes)
        wanted = (held[c] < min(rounded(HELD_OUT_SHARE * seen[c]), MOST_HELD_OUT) for c in classes)
        chosen.append(any(wanted))
        held.update(classes if chosen[-1] else ())
    return chosen


def _balanced(shown: Sequence[Set[int]], power: float) -> np.ndarray:
    """Weigh each image by how rare its rarest class is."""
    counts = Counter(c for own in shown for c in own or {-1})
    return np.array([min(counts[c] for c in own or {-1}) ** -power for own in shown], float)


def image_weights(
    shown: Sequence[Set[int]], from_folder: Sequence[bool], taught: Collection[int]
) -> np.ndarray:
    """Return sampling probabilities, given each real image's classes."""
    teaches = np.array([not own.isdisjoint(taught) for own in shown])
    share = max(TAUGHT_SHARE, teaches.mean())
    weights = np.zeros(len(shown))
    weights[teaches] = _balanced([{*own} & {*taught} for own in shown if {*own} & {*taught}], 1)
    weights[teaches] *= np.where(np.array(from_folder)[teaches], TRUE_LABEL_WEIGHT, 1)
    weights[~teaches] = _balanced([own for own in shown if own.isdisjoint(taught)], 0.5)
    for group, total in ((teaches, share), (~teaches, 1 - share)):
        weights[group] *= total / max(weights[group].sum(), 1e-12)
    return weights / weights.sum()
