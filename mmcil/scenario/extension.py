"""A model that was trained elsewhere, and one step on a user's own images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mmcil.errors import check_choice
from mmcil.scenario.classes import ClassList
from mmcil.scenario.scenario import Scenario
from mmcil.scenario.selection import Selection
from mmcil.scenario.step import Step


@dataclass(frozen=True)
class ExtensionScenario(Scenario):
    """What ``mmcil extend`` runs. Step 0 is ``load_from``; step 1 trains on every image.

    Attributes:
        labelled_old: Old classes that the new images label too.
        origin: A hash of step 0's weights.
        scored_on: What the validation images are, for the results.
        from_smoke: Whether to mark the weights as a smoke run's, as step 0's may be.
    """

    all_val_images: bool = True
    labelled_old: Sequence[int | str] = ()
    origin: str = ""
    scored_on: str = "validation images"
    from_smoke: bool = False

    def __post_init__(self) -> None:
        check_choice("scenario.holdout", self.holdout, (0,))

    def protocol(self) -> dict[str, Any]:
        return {"labels": self.labels, "origin": self.origin, "scored_on": self.scored_on}

    def identity(self, step: Step) -> dict[str, Any]:
        return {**super().identity(step), "origin": self.origin}

    def class_groups(self, classes: ClassList) -> list[list[int]]:
        if self.steps and len(self.steps) == 2 and not self.steps[1]:
            # The step only has more examples of known classes.
            return [*replace(self, steps=self.steps[:1]).class_groups(classes), []]
        return super().class_groups(classes)

    def make_steps(self, classes: ClassList) -> list[Step]:
        first, *later = super().make_steps(classes)
        old = classes.find_all(self.labelled_old, "scenario.labelled_old")
        return [replace(first, given=True), *(replace(s, supervised=old + s.added) for s in later)]

    def selection(self, classes: ClassList, index: int) -> Selection:
        # An image without a new class still shows what must not change.
        return replace(super().selection(classes, index), setting="all")


Scenario.kinds["extension"] = ExtensionScenario
