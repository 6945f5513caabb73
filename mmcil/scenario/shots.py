"""Picks the few images of each new class."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.scenario.selection import ClassSets

TRIAL_STRIDE = 20
"""In the published shot lists, each trial starts this many entries after the previous one."""


@dataclass(frozen=True)
class Shots:
    """The rule for a step's shots. It depends on neither the method nor the seed.

    Attributes:
        count: Images per class. The 1-shot image is the first of the 5-shot images.
        trial: Which draw to take, from 0.
        lists: A JSON file of image names by class id or name, to use in place of a draw.
        dataset: The entry to use, if that file holds several data sets.
        lenient: Whether to make do with fewer images, as a smoke run does.
    """

    count: int
    trial: int = 0
    lists: str | None = None
    dataset: str | None = None
    lenient: bool = False

    def choose(
        self,
        classes: Mapping[int, str],
        candidates: Sequence[int],
        class_sets: ClassSets,
        names: Sequence[str],
    ) -> list[tuple[int, int]]:
        """Return pairs of an image and the class that it was drawn for."""
        pairs = []
        for class_id, name in classes.items():
            showing = [image for image in candidates if class_id in class_sets[image]]
            if self.lists:
                images = self._listed(class_id, name, {names[image]: image for image in showing})
            else:
                images = sorted(showing, key=lambda i: digest([self.trial, class_id, names[i]]))
            if len(images) < self.count and not self.lenient:
                source = f"trial {self.trial} of {self.lists}" if self.lists else "the data set"
                raise InputError(
                    f"scenario.shots is {self.count}, but {source} has {len(images)} training "
                    f"images of {name}. Lower it, or add images."
                )
            pairs += [(image, class_id) for image in images[: self.count]]
        return pairs

    def _listed(self, class_id: int, name: str, showing: Mapping[str, int]) -> list[int]:
        try:
            content = json.loads(Path(str(self.lists)).expanduser().read_bytes())
            content = content.get(self.dataset, content)
            listed = content.get(str(class_id)) or content.get(name, [])
            entries = listed[TRIAL_STRIDE * self.trial :][: self.count]
            stems = [Path(entry).stem for entry in entries]
        except (OSError, ValueError, AttributeError, TypeError) as error:
            raise InputError(
                f"Cannot read scenario.shot_lists ({self.lists}): {error}. "
                "Give a JSON object of image names by class."
            ) from error
        for stem in stems:
            if stem not in showing:
                raise InputError(
                    f"{self.lists} lists {stem} for {name}, but no training image of that name "
                    "shows the class. Correct the list, or use the complete data set."
                )
        return [showing[stem] for stem in stems]
