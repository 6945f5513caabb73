"""Means over classes and over steps. A score is a percentage, or None where undefined."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

Score = float | None


def mean(scores: Iterable[Score]) -> Score:
    """Return the mean of the scores that are defined."""
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None


def group_means(
    scores: Sequence[Score], old: Sequence[int], new: Sequence[int]
) -> dict[str, float]:
    """Return the ``all``, ``old`` and ``new`` means of per-class scores, where defined."""
    groups = {"all": [*old, *new], "old": old, "new": new}
    means = {name: mean(scores[c] for c in channels) for name, channels in groups.items()}
    return {name: value for name, value in means.items() if value is not None}


def over_steps(steps: Sequence[Mapping[str, Any]], metric: str) -> Score:
    """Return the mean of a metric over the steps after the first."""
    return mean(entry["metrics"].get(metric) for entry in steps if entry["step"])
