"""Thesis section 4.3: classes with a name but no label, then cycles of self-training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mmcil.errors import InputError, check_choice, check_count
from mmcil.scenario.classes import ClassList
from mmcil.scenario.scenario import Scenario
from mmcil.scenario.selection import Selection
from mmcil.scenario.step import Step


@dataclass(frozen=True)
class ZeroLabelScenario(Scenario):
    """Every step predicts all classes. ``configs/strict/README.md`` explains each key."""

    reports_harmonic_mean = True

    seen: Sequence[int | str] | None = None
    unseen: Sequence[int | str] = ()
    validation: Sequence[int | str] = ()
    tuning: bool = False
    cycles: int = 0

    def __post_init__(self) -> None:
        check_count("scenario.cycles", self.cycles, least=0)
        check_choice("scenario.tuning", self.tuning, (True, False))
        for key in ("steps", "task", "index_files", "setting", "labels", "holdout_labels"):
            check_choice(f"scenario.{key}", getattr(self, key), (getattr(Scenario, key),))

    def protocol(self) -> dict[str, Any]:
        unseen = list(self.validation if self.tuning else self.unseen)
        return {"unseen": unseen, "cycles": self.cycles}

    def identity(self, step: Step) -> dict[str, Any]:
        return {**super().identity(step), "unseen": step.new}

    def cut_order(self, classes: ClassList, background: int | None) -> list[list[int]]:
        """Return the seen classes and the unseen ones. In tuning, ``validation`` is unseen."""
        unseen = classes.find_all(self.unseen, "scenario.unseen")
        # A background that the model does not predict is not a seen class either.
        unpredicted = classes.get("background")
        others = [c for c in self.class_order(classes, background) if c != unpredicted]
        seen = [class_id for class_id in others if class_id not in unseen]
        seen = seen if self.seen is None else classes.find_all(self.seen, "scenario.seen")
        validation = classes.find_all(self.validation, "scenario.validation")
        for class_id in unseen:
            if class_id in (*seen, *validation, background) or unseen.count(class_id) > 1:
                raise InputError(
                    f"The class {classes.names[class_id]!r} is in scenario.unseen, and is also "
                    "seen, the background or listed again. Keep it in one place."
                )
        if self.tuning:
            seen, unseen = [class_id for class_id in seen if class_id not in validation], validation
        if not unseen or not seen:
            key = "seen" if unseen else "validation" if self.tuning else "unseen"
            raise InputError(f"scenario.{key} holds no class. List at least one.")
        return [seen, unseen]

    def make_steps(self, classes: ClassList) -> list[Step]:
        first, whole = super().make_steps(classes)
        base = replace(whole, index=0, added=first.added + whole.added, supervised=first.added)
        return [base, *(replace(base, index=i, added=[]) for i in range(1, self.cycles + 1))]

    def selection(self, classes: ClassList, index: int) -> Selection:
        # Use every image, so that the selection does not leak which show an unseen class.
        return Selection(step=0, groups=[list(classes.names)], holdout=self.holdout)


Scenario.kinds["zero_label"] = ZeroLabelScenario
