"""Thesis section 4.2: a base step, then steps of a few images per class."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from mmcil.errors import InputError, check_choice, check_count
from mmcil.scenario.classes import ClassList
from mmcil.scenario.scenario import Scenario
from mmcil.scenario.selection import Selection
from mmcil.scenario.shots import Shots
from mmcil.scenario.step import Step


@dataclass(frozen=True)
class FewShotScenario(Scenario):
    """Holds one fold of the classes back. ``configs/pifs/README.md`` explains each key."""

    reports_harmonic_mean = True

    setting: str = "disjoint"
    fold: int = 0
    folds: int = 4
    interleaved: bool = False
    classes_per_step: int | None = None
    shots: int = 1
    trial: int = 0
    shot_lists: str | None = None
    strict: str | None = None

    def __post_init__(self) -> None:
        check_count("scenario.folds", self.folds, least=2)
        check_choice("scenario.fold", self.fold, range(self.folds))
        check_count("scenario.shots", self.shots)
        check_count("scenario.trial", self.trial, least=0)
        check_choice("scenario.strict", self.strict, (None, "ignore", "background"))
        check_choice("scenario.setting", self.setting, ("disjoint", "overlapped"))
        check_choice("scenario.labels", self.labels, ("masks",))
        if self.classes_per_step is not None:
            check_count("scenario.classes_per_step", self.classes_per_step)

    def protocol(self) -> dict[str, Any]:
        keys = ("fold", "shots", "trial", "strict")
        return {**{key: getattr(self, key) for key in keys}, "shot_lists": bool(self.shot_lists)}

    def cut_order(self, classes: ClassList, background: int | None) -> list[list[int]]:
        order = self.class_order(classes, background)
        size = len(order) // self.folds
        if not size:
            raise InputError(f"scenario.folds is more than the {len(order)} classes. Lower it.")
        block = order[self.fold * size :][:size]
        new = order[self.fold :: self.folds] if self.interleaved else block
        step = self.classes_per_step or len(new)
        later = [new[start : start + step] for start in range(0, len(new), step)]
        return [[class_id for class_id in order if class_id not in new], *later]

    def make_steps(self, classes: ClassList) -> list[Step]:
        first, *later = super().make_steps(classes)
        steps = [first]
        for step in later:
            old = [class_id for class_id in steps[-1].outputs if class_id != step.background]
            future = [class_id for class_id in classes.names if class_id not in step.outputs]
            supervised = step.added if self.strict else old + step.added
            ignored = future + (old if self.strict == "ignore" else [])
            shots = self.shots * len(step.added)
            steps.append(replace(step, supervised=supervised, ignored=ignored, shots=shots))
        return steps

    def selection(self, classes: ClassList, index: int) -> Selection:
        shots = Shots(self.shots, self.trial, self.shot_lists, self.dataset)
        return replace(super().selection(classes, index), shots=asdict(shots) if index else None)


Scenario.kinds["few_shot"] = FewShotScenario
