"""Picks a step's images from the set of classes that each image shows."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmcil.errors import InputError
from mmcil.files import digest

SETTINGS = ("overlapped", "disjoint", "partitioned")

ClassSets = Sequence[Set[int]]
"""Per image, the ids of its classes, whether they come from masks, boxes, clicks or tags."""

# In the authors' ADE partition, how far a class's unmet need outweighs its rarity.
NEED_WEIGHT = 120


def showing(class_sets: ClassSets, classes: Sequence[int]) -> list[int]:
    """Return the images that show at least one of ``classes``."""
    wanted = set(classes)
    return [image for image, present in enumerate(class_sets) if not wanted.isdisjoint(present)]


def partition(class_sets: ClassSets, groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """Give each image to one step, by the greedy rule of the MiB authors' ADE split.

    An image goes to the step of the class that needs it most: a rare one, or one that has
    received few of its images so far.
    """
    step_of = {class_id: step for step, group in enumerate(groups) for class_id in group}
    shown = [sorted(step_of.keys() & present) for present in class_sets]
    totals = Counter(class_id for present in shown for class_id in present)
    received: Counter[int] = Counter()
    parts: list[list[int]] = [[] for _ in groups]
    for _, image in sorted((present[0], image) for image, present in enumerate(shown) if present):
        present = shown[image]
        combined = sum(totals[class_id] for class_id in present)
        unmet = {c: 1 - received[c] / totals[c] for c in present}
        needs = [NEED_WEIGHT * unmet[c] + combined / totals[c] for c in present]
        step = step_of[present[needs.index(max(needs))]]
        parts[step].append(image)
        received.update(class_id for class_id in present if step_of[class_id] == step)
    return [sorted(part) for part in parts]


def read_index_file(path: str, names: Sequence[str]) -> list[int]:
    """Return the images that a ``.npy`` file lists as positions among the sorted names."""
    try:
        positions = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} in scenario.index_files: {error}") from error
    if positions.ndim != 1 or positions.dtype.kind not in "iu" or not len(positions):
        raise InputError(f"{path} in scenario.index_files must hold a list of whole numbers.")
    if positions.min() < 0 or positions.max() >= len(names):
        raise InputError(
            f"{path} in scenario.index_files lists image {positions.max()}, but the data set has "
            f"{len(names)} training images. Use the complete data set, or remove the key."
        )
    by_name = sorted(range(len(names)), key=names.__getitem__)
    return sorted({by_name[position] for position in positions.tolist()})


@dataclass(frozen=True)
class Selection:
    """The rule for one step's images.

    Attributes:
        step: The step's index.
        groups: The class ids that each step adds, up to this one at least.
        future: Ids of the classes that later steps add.
        setting: ``overlapped`` takes every image with a class of the step; ``disjoint`` drops
            those with a future class; ``partitioned`` gives each image to one step only; ``all``
            takes every image.
        index_files: One file per step that replaces the greedy partition.
        holdout: Share of each step's images that is kept out of training.
        holdout_labels: Whether the held-out images of all ``seen`` steps are scored, or those
            of this ``step`` alone.
        shots: The fields of :class:`~mmcil.scenario.shots.Shots`, which picks a few of the
            images. Only step 0 is then disjoint.
    """

    step: int
    groups: list[list[int]]
    future: list[int] = field(default_factory=list)
    setting: str = "overlapped"
    index_files: list[str] = field(default_factory=list)
    holdout: float = 0.0
    holdout_labels: str = "seen"
    shots: dict[str, Any] | None = None

    def train(self, class_sets: ClassSets, names: Sequence[str]) -> list[int]:
        """Return the images to train on."""
        parts = self._images_by_step(class_sets, names)
        held = self._hold_out(parts, names)
        return [image for image in parts[-1] if image not in held]

    def candidates(self, class_sets: ClassSets, names: Sequence[str]) -> list[int]:
        """Return the step's images, held-out ones included."""
        return self._images_by_step(class_sets, names)[-1]

    def all_held_out(self, class_sets: ClassSets, names: Sequence[str]) -> set[int]:
        """Return the images that this step or an earlier one holds out."""
        return self._hold_out(self._images_by_step(class_sets, names), names)

    def held_out(self, class_sets: ClassSets, names: Sequence[str]) -> list[int]:
        """Return training images that no step so far has trained on."""
        parts = self._images_by_step(class_sets, names)
        held = self._hold_out(parts, names)
        return sorted(held if self.holdout_labels == "seen" else held.intersection(parts[-1]))

    def _images_by_step(self, class_sets: ClassSets, names: Sequence[str]) -> list[list[int]]:
        """Return each step's images, ending with this step. Only a holdout needs earlier ones."""
        steps = range(0 if self.holdout else self.step, self.step + 1)
        if self.setting == "all":
            return [list(range(len(names)))]
        if self.index_files:
            return [self._listed(step, class_sets, names) for step in steps]
        if self.setting == "partitioned":
            return partition(class_sets, self.groups)[steps.start : steps.stop]
        parts = []
        for step in steps:
            disjoint = self.setting == "disjoint" and not (self.shots and step)
            later = [self.future, *self.groups[step + 1 :]] if disjoint else []
            barred = {class_id for group in later for class_id in group}
            images = showing(class_sets, self.groups[step])
            parts.append([image for image in images if barred.isdisjoint(class_sets[image])])
        return parts

    def _listed(self, step: int, class_sets: ClassSets, names: Sequence[str]) -> list[int]:
        images = read_index_file(self.index_files[step], names)
        wanted = set(self.groups[step])
        misfits = [image for image in images if wanted.isdisjoint(class_sets[image])]
        if misfits:
            raise InputError(
                f"{self.index_files[step]} lists {len(misfits)} images with no class of step "
                f"{step}, such as {names[misfits[0]]}. "
                "Give scenario.index_files the folder of this task and scenario.order."
            )
        return images

    def _hold_out(self, parts: list[list[int]], names: Sequence[str]) -> set[int]:
        """Hold out by a hash of the name, whatever the seed. An image's first step decides."""
        held: set[int] = set()
        decided: set[int] = set()
        for images in parts if self.holdout else []:
            missing = round(self.holdout * len(images)) - len(held.intersection(images))
            fresh = sorted(set(images) - decided, key=lambda image: (digest(names[image]), image))
            held.update(fresh[: max(missing, 0)])
            decided.update(images)
        return held
