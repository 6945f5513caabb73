"""Scores a model on held-out images whose labels have been completed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmcil.data.folder.listing import read_listing
from mmcil.deploy.extending.completion import FOLDER, HELD_OUT, OTHER, SYNTHESISED
from mmcil.deploy.extending.labels.kind import LabelKind
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.task.base import Settings

GROUPS = {FOLDER: (FOLDER,), "real": (FOLDER, OTHER), SYNTHESISED: (SYNTHESISED,)}
"""The image sources in each group that is scored together."""
FULL_WEIGHT_IMAGES = 10
"""A class that appears in fewer images has less weight in a mean over classes."""


class Evidence:
    """Scores models on the held-out images that :class:`Completion` wrote."""

    def __init__(self, folder: Path, kind: LabelKind, progress: Progress) -> None:
        self.samples = read_listing(folder / HELD_OUT).samples
        self.kind, self.progress = kind, progress
        self._tallies: dict[str, list[Any]] = {}

    def of_group(self, values: Sequence[Any], group: str) -> list[Any]:
        """Given one value per image, return the values of a group's images."""
        pairs = zip(self.samples, values, strict=True)
        return [value for sample, value in pairs if sample["source"] in GROUPS[group]]

    def images(self, group: str) -> Counter[int]:
        """Return how many of a group's images show each class."""
        return Counter(c for sample in self.of_group(self.samples, group) for c in sample["shown"])

    def tallies(self, trained: PretrainedModel) -> list[Any]:
        """Compare a model's predictions with each image's labels."""
        if (key := trained.fingerprint()) not in self._tallies:
            network, kind = trained.fast_network(), self.kind
            self._tallies[key] = [
                kind.tally(kind.loaded(sample), kind.predict(network, sample["img_path"]), True)
                for sample in self.progress.over(self.samples, "pass")
            ]
        return self._tallies[key]

    def scores(self, trained: PretrainedModel) -> Settings:
        """Return a model's score for each class, by group."""
        tallies = self.tallies(trained)
        return {group: self.kind.scores(self.of_group(tallies, group)) for group in GROUPS}


def kept_share(
    before: Sequence[Any], after: Sequence[Any], weights: Mapping[int, float], classes: range
) -> float | None:
    """Return the classes' weighted score ``after`` as a percentage of their score ``before``."""
    scored = [c for c in classes if c in weights and before[c] is not None]
    total = sum(weights[c] * before[c] for c in scored)
    return 100 * sum(weights[c] * after[c] for c in scored) / total if total else None
