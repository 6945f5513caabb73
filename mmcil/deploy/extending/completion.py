"""Completes the labels of every image that trains or is held out, and lists them.

| Image | Old classes from | The folder's classes from |
|---|---|---|
| The folder's | The old model | Its labels |
| ``--old`` | Its labels | The labeller |
| ``--unlabelled`` | The old model | The labeller |
| Synthesised | The old model | There are none |

In training, the old model labels each augmented crop on the fly. Its labels are stored only for
held-out images, and are predicted on the flipped image. Against its unflipped predictions the old
model would score perfectly, and any change would look like forgetting.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mmcil.data.folder.contents import Sample
from mmcil.data.folder.listing import write_listing
from mmcil.deploy.extending.inputs import Image, Inputs
from mmcil.deploy.extending.journal import Journal
from mmcil.deploy.extending.labels.kind import LabelKind
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.extending.sampling import hold_out, image_weights
from mmcil.engine.task.base import Settings
from mmcil.labels import UNLABELLED

Finder = Callable[[Image], Any]
"""Returns the labels of the folder's classes in an image."""

TRAIN, HELD_OUT, SHOWN = "train.json", "held_out.json", "shown.json"
FOLDER, OTHER, SYNTHESISED = "folder", "other", "synthesised"
MOST_SURVEYED, MOST_COMPARED, MOST_SHOWN = 200, 400, 48
"""Limits on the folder's training images searched for old classes, on its held-out images scored,
and on the held-out images shown in the report."""
HOST_IMAGES = 10
ENOUGH_IMAGES = 8
"""An old class in fewer real training images is synthesised."""
SYNTHESISED_SHARE = 0.35
"""The synthesised share of each batch when all old classes are scarce."""


def spread(items: Sequence[Any], most: int) -> list[Any]:
    """Return at most ``most`` items, evenly spaced."""
    return [items[i * len(items) // most] for i in range(most)] if len(items) > most else [*items]


class Completion:
    """Completes labels, and writes them and their listings into the journal's folder."""

    def __init__(
        self, inputs: Inputs, kind: LabelKind, journal: Journal, progress: Progress
    ) -> None:
        self.inputs, self.kind, self.journal, self.progress = inputs, kind, journal, progress
        self.compared = spread(inputs.compared, MOST_COMPARED)
        self.surveyed = spread(inputs.train, MOST_SURVEYED)
        self.tiles: list[str] = []
        self.sheets: dict[str, list[Settings]] = {"train": [], "held_out": []}
        folders = (None, inputs.contents, *inputs.old)
        self._left_to_model = {
            id(own): {*inputs.old_labels} - inputs.labelled_by(own) for own in folders
        }

    @cached_property
    def _old_model(self) -> Any:
        return self.inputs.trained.fast_network()

    def own_labels(self, image: Image) -> Any:
        """Return the labels that an image came with. They are empty for an unlabelled image."""
        if image.contents is None:
            return self.kind.from_map(np.full(image.size, UNLABELLED, np.uint8))
        return self.kind.read(image.contents, image.sample)

    def _with_old_classes(self, image: Image, labels: Any) -> Any:
        predicted = self.kind.predict(self._old_model, image.path, mirrored=True)
        wanted = self._left_to_model[id(image.contents)]
        return self.kind.merged(labels, self.kind.only(predicted, wanted))

    def _survey(self) -> Settings:
        self.progress.begin("looking for the old classes")
        others = self.inputs.others
        shown = [
            self.kind.shown(self._with_old_classes(image, self.own_labels(image)))
            for image in self.progress.over([*others, *self.surveyed], "pass")
        ]
        held = np.zeros(len(shown), bool)
        for unlabelled in (True, False):
            group = [i for i, image in enumerate(others) if (image.contents is None) == unlabelled]
            held[group] = hold_out([shown[i] for i in group], every_class=unlabelled)
        counts = Counter(c for own, out in zip(shown, held, strict=True) if not out for c in own)
        return dict(
            shown=[sorted(own) for own in shown[: len(others)]],
            held=held[: len(others)].tolist(),
            scarce=[c for c in self.inputs.old_labels if counts[c] < ENOUGH_IMAGES],
        )

    @cached_property
    def survey(self) -> Settings:
        """The old classes ``shown`` in each ``--old`` or ``--unlabelled`` image, whether it is
        ``held`` out, and the old classes that are ``scarce`` in the training images."""
        return self.journal.entry("survey", self._survey)

    def _hosts(self) -> list[int]:
        kind, new = self.kind, self.inputs.new_labels
        counts = np.zeros((len(new), kind.old_classes), int)
        for row, label in zip(counts, new, strict=True):
            showing = (x for x in self.inputs.train if (self.own_labels(x) == label).any())
            for image in self.progress.over(islice(showing, HOST_IMAGES), "pass"):
                predicted = kind.predict(self._old_model, image.path)
                row += np.bincount(predicted[self.own_labels(image) == label], minlength=len(row))
        return counts.argmax(1).tolist()

    @cached_property
    def hosts(self) -> list[int]:
        """For each new class, the class that the old segmentor most often takes it for."""
        return self.journal.entry("hosts", self._hosts)

    @property
    def scarce_share(self) -> float:
        """The share of the old classes that training sees few real images of."""
        return len(self.survey["scarce"]) / max(len(self.inputs.old_labels), 1)

    def _listed(self, image: Image, labels: Any, stem: Path, **more: Any) -> Sample:
        height, width = image.size
        info = dict(img_path=image.path, height=height, width=width, split="train", **more)
        return info | self.kind.stored(labels, stem)

    def _found(self, image: Image, find: Finder | None) -> Any:
        own = self.own_labels(image)
        return own if find is None else self.kind.merged(own, find(image))

    def _write_training(self, folder: Path, find: Finder | None) -> None:
        inputs, kind, survey = self.inputs, self.kind, self.survey
        others = zip(inputs.others, survey["shown"], survey["held"], strict=True)
        real: list[tuple[Image, list[int]]] = [(x, []) for x in inputs.train]
        real += [(x, old) for x, old, held in others if not held]
        samples, shown, from_folder = [], [], []
        for number, (image, old) in enumerate(self.progress.over(real, "labelling")):
            is_own = image.contents is inputs.contents
            labels = self._found(image, None if is_own else find)
            if kind.can_train(labels):
                samples.append(self._listed(image, labels, folder / "train" / str(number)))
                shown.append(kind.shown(labels) | {*old})
                from_folder.append(is_own)
        sheets = [*map(Image, self.sheets["train"])]
        share = SYNTHESISED_SHARE * self.scarce_share**0.5 if sheets else 0
        weights = (1 - share) * image_weights(shown, from_folder, inputs.taught_labels)
        for sample, weight in zip(samples, weights.tolist(), strict=True):
            sample["weight"] = weight
        for number, image in enumerate(sheets):
            stem, weight = folder / "train" / f"sheet_{number}", share / len(sheets)
            samples.append(self._listed(image, self.own_labels(image), stem, weight=weight))
        write_listing(folder / TRAIN, *kind.listed_names(), samples)

    def _write_held_out(self, folder: Path, find: Finder | None, find_own: Finder | None) -> None:
        held = zip(self.inputs.others, self.survey["held"], strict=True)
        images = [(image, FOLDER, find_own) for image in self.compared]
        images += [(image, OTHER, find) for image, is_held in held if is_held]
        images += [(Image(sheet), SYNTHESISED, None) for sheet in self.sheets["held_out"]]
        samples = []
        for number, (image, source, finder) in enumerate(self.progress.over(images, "pass")):
            labels = self._with_old_classes(image, self._found(image, finder))
            more = dict(source=source, shown=sorted(self.kind.shown(labels)))
            samples.append(self._listed(image, labels, folder / "held_out" / str(number), **more))
        write_listing(folder / HELD_OUT, *self.kind.listed_names(), samples)
        real = [sample for sample in samples if sample["source"] != SYNTHESISED]
        write_listing(folder / SHOWN, *self.kind.listed_names(), spread(real, MOST_SHOWN))

    def complete(
        self,
        name: str,
        finder: Callable[[], Finder | None],
        own_finder: Callable[[], Finder | None] = lambda: None,
    ) -> Path:
        """Write the listings of training and held-out images, and return their folder.

        Args:
            name: The name of the folder to write.
            finder: Builds the finder for ``--old`` and ``--unlabelled`` images.
            own_finder: Builds the finder for held-out images with weak labels.
        """
        folder = self.journal.folder / name
        _ = self.survey  # The survey needs all processes, and only rank 0 runs `write`.

        def write() -> None:
            find = finder()
            self.progress.begin("completing the labels")
            if self.inputs.others or self.sheets["train"]:
                self._write_training(folder, find)
            self._write_held_out(folder, find, own_finder())
            vars(self).pop("_old_model", None)

        self.journal.entry(name, write)
        return folder
