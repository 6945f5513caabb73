"""The ``scenario`` section of a config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, ClassVar

from mmcil.errors import InputError, check_choice, check_keys
from mmcil.labels import MAX_CLASSES
from mmcil.scenario.classes import ClassList
from mmcil.scenario.selection import SETTINGS, Selection
from mmcil.scenario.step import Step

ADDED_BACKGROUND = -1
"""Id of a background channel that the data set itself does not have."""

LABELS = ("masks", "points", "scribbles", "tags")


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple, range)) and len(value) > 0


@dataclass(frozen=True)
class Scenario:
    """Splits a data set's classes and images into steps. ``docs/configs.md`` explains each key."""

    kinds: ClassVar[dict[str, type["Scenario"]]] = {}
    reports_harmonic_mean: ClassVar[bool] = False

    kind: str = "incremental"
    steps: Sequence[Sequence[int | str]] | None = None
    task: str | None = None
    order: str | None = None
    orders: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    setting: str = "overlapped"
    index_files: str | Sequence[str] | None = None
    background: int | str | None = "auto"
    background_in_means: bool = False
    void: str = "ignore"
    holdout: float = 0.0
    holdout_labels: str = "seen"
    all_val_images: bool = False
    labels: str = "masks"
    annotations: str | None = None
    drawing_seed: int = 0
    prior_maps: str | None = None
    pseudo_masks: str | None = None
    old_tags: bool = False
    dataset: str | None = None
    published: Mapping[str, Any] | None = None

    @classmethod
    def from_config(cls, section: Mapping[str, Any]) -> "Scenario":
        """Check the keys and values that do not depend on the data."""
        kinds: dict[str, Any] = {"incremental": Scenario, **cls.kinds}
        kind = section.get("kind", "incremental")
        check_choice("scenario.kind", kind, tuple(kinds))
        check_keys(section, [key.name for key in fields(kinds[kind])], "scenario")
        scenario = kinds[kind](**section)
        check_choice("scenario.labels", scenario.labels, LABELS)
        for key in ("annotations", "prior_maps", "pseudo_masks"):
            if getattr(scenario, key) and scenario.labels == "masks":
                raise InputError(
                    f"scenario.{key} needs scenario.labels: points, scribbles or tags."
                )
        check_choice("scenario.setting", scenario.setting, SETTINGS)
        check_choice("scenario.void", scenario.void, ("ignore", "background"))
        for key in ("background_in_means", "all_val_images", "old_tags"):
            check_choice(f"scenario.{key}", getattr(scenario, key), (True, False))
        check_choice("scenario.holdout_labels", scenario.holdout_labels, ("seen", "step"))
        check_choice("scenario.order", scenario.order, (None, *scenario.orders))
        if not isinstance(scenario.holdout, (int, float)) or not 0 <= scenario.holdout < 1:
            raise InputError(
                f"scenario.holdout is {scenario.holdout!r}. Give a share below 1, such as 0.2."
            )
        if scenario.old_tags and scenario.labels != "tags":
            raise InputError("scenario.old_tags needs scenario.labels='tags'. Remove it.")
        if scenario.index_files and scenario.setting != "partitioned":
            raise InputError(
                f"scenario.index_files fixes each step's images, so it cannot be combined with "
                f"scenario.setting={scenario.setting}. Set scenario.setting=partitioned."
            )
        return scenario

    def protocol(self) -> dict[str, Any]:
        """Return the settings of this kind of scenario that affect scores, for the results."""
        if self.labels == "masks":
            return {}
        source = "files" if self.annotations else "drawn from masks"
        return {"labels": self.labels, "annotations": source, "old_tags": self.old_tags}

    def identity(self, step: Step) -> dict[str, Any]:
        """Return the settings that determine a step's result, apart from its images."""
        keys = ("setting", "background_in_means", "void", "holdout", "holdout_labels")
        own = {key: getattr(self, key) for key in (*keys, "all_val_images")}
        seen = {key: getattr(step, key) for key in ("supervised", "ignored", "labels")}
        if step.labels != "masks" and not self.annotations:
            seen["drawing_seed"] = self.drawing_seed
        return {"steps": step.names, **own, **seen}

    def background_id(self, classes: ClassList) -> int | None:
        """Return the id of the background class, or None if the model has none."""
        if self.background == "auto":
            class_id = classes.get("background")
        elif self.background == "added":
            class_id = ADDED_BACKGROUND
        elif self.background is None:
            class_id = None
        else:
            class_id = classes.find(self.background, "scenario.background")
        if class_id is None and self.void == "background":
            raise InputError(
                "scenario.void is 'background', but there is no background class. "
                "Set scenario.void=ignore, or name one in scenario.background."
            )
        return class_id

    def class_groups(self, classes: ClassList) -> list[list[int]]:
        """Return the ids that each step adds."""
        background = self.background_id(classes)
        if self.steps is None:
            key, groups = "scenario.orders", self.cut_order(classes, background)
        elif _is_list(self.steps) and all(map(_is_list, self.steps)):
            key = "scenario.steps"
            groups = [classes.find_all(group, key) for group in self.steps]
        else:
            raise InputError(
                f"scenario.steps is {self.steps!r}. Give one non-empty list of classes per step, "
                "such as [['cat', 'dog'], ['cow']]."
            )
        listed = [class_id for group in groups for class_id in group]
        for position, class_id in enumerate(listed):
            if class_id == background:
                raise InputError(f"{key} lists the background, which every step has. Remove it.")
            if class_id in listed[:position]:
                raise InputError(
                    f"{key} lists the class {classes.names[class_id]!r} twice. Remove one."
                )
        if len(listed) + (background is not None) > MAX_CLASSES:
            raise InputError(f"{key} has {len(listed)} classes. The limit is {MAX_CLASSES}.")
        return groups

    def class_order(self, classes: ClassList, background: int | None) -> list[int]:
        """Return the ids of the classes to learn, in ``scenario.order``."""
        if self.order is None:
            return [class_id for class_id in classes.names if class_id != background]
        return classes.find_all(self.orders[self.order], f"scenario.orders.{self.order}")

    def cut_order(self, classes: ClassList, background: int | None) -> list[list[int]]:
        """Cut the class order as the task says: ``15-1`` is 15 classes, then one at a time."""
        order = self.class_order(classes, background)
        if self.task == "joint":
            return [sorted(order)]
        first, _, increment = str(self.task).partition("-")
        sizes = [int(size) for size in (first, increment) if size.isdecimal() and int(size) > 0]
        if len(sizes) != 2 or sizes[0] >= len(order) or (len(order) - sizes[0]) % sizes[1]:
            raise InputError(
                f"scenario.task is {self.task!r}, which does not split {len(order)} classes. Give "
                "'joint', or 'FIRST-NEXT' such as '15-5', or list the classes in scenario.steps."
            )
        later = [sizes[1]] * ((len(order) - sizes[0]) // sizes[1])
        cuts = accumulate([0, sizes[0], *later])
        return [sorted(order[start:stop]) for start, stop in pairwise(cuts)]

    def make_steps(self, classes: ClassList) -> list[Step]:
        """Return every step's classes."""
        background, groups = self.background_id(classes), self.class_groups(classes)
        names = {ADDED_BACKGROUND: "background", **classes.names}
        leading = [] if background is None else [background]
        # An added background has no ground truth, so predicting it is always a miss.
        real_background = [class_id for class_id in leading if class_id != ADDED_BACKGROUND]
        own_labels_only = self.holdout and self.holdout_labels == "step"
        steps = []
        for index, added in enumerate(groups):
            later = [class_id for group in groups[1 : index + 1] for class_id in group]
            outputs = [*leading, *groups[0], *later]
            step = Step(
                index=index,
                outputs=outputs,
                names=[names[class_id] for class_id in outputs],
                background=background,
                added=added,
                supervised=groups[0] + later if self.old_tags else added,
                scored=[*real_background, *(added if own_labels_only else groups[0] + later)],
                old=(real_background if self.background_in_means else []) + groups[0],
                new=later,
                # The model that later steps extend has learned from masks.
                labels=self.labels if index or len(groups) == 1 else "masks",
                all_val_images=self.all_val_images,
            )
            steps.append(step)
        return steps

    def selection(self, classes: ClassList, index: int) -> Selection:
        """Return the rule that picks the images of step ``index``."""
        groups = self.class_groups(classes)
        files = self._index_files(len(groups))
        # Only the greedy partition depends on how the future classes are grouped.
        needs_all_groups = self.setting == "partitioned" and not files
        future = sorted(class_id for group in groups[index + 1 :] for class_id in group)
        return Selection(
            step=index,
            groups=groups if needs_all_groups else groups[: index + 1],
            future=future if self.setting == "disjoint" else [],
            setting=self.setting,
            index_files=files[: index + 1],
            holdout=self.holdout,
            holdout_labels=self.holdout_labels,
        )

    def _index_files(self, count: int) -> list[str]:
        if not self.index_files:
            return []
        if isinstance(self.index_files, str):
            folder = Path(self.index_files).expanduser()
            found = len(list(folder.glob("train-*.npy")))
            paths = [folder / f"train-{index}.npy" for index in range(found)]
        else:
            paths = [Path(name).expanduser() for name in self.index_files]
        if len(paths) != count:
            raise InputError(
                f"scenario.index_files ({self.index_files}) gives {len(paths)} files for {count} "
                "steps. Give the folder that holds this task's train-0.npy, train-1.npy and so on."
            )
        return [str(path.resolve()) for path in paths]
