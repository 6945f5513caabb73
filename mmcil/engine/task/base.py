"""The interface through which the engine runs a task, such as segmentation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine import Registry

from mmcil.engine.config.method import StepMethod, complete_part, method_key
from mmcil.errors import InputError
from mmcil.scenario import ClassList, Scenario, Selection, Step

Settings = dict[str, Any]
"""A config as plain nested dicts."""


@dataclass(frozen=True)
class Images:
    """A summary of a set of images.

    Attributes:
        count: How many there are.
        names: A hash of their names.
        content: A hash of their names, pixels and labels.
        facts: What else the results should say about them.
    """

    count: int
    names: str
    content: str
    facts: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class StageContext:
    """What a stage's config is derived from, besides the user's settings.

    Attributes:
        folder: The step's folder.
        first_method: The parts of step 0.
        start_from: The weights that the stage begins with; None at the start of a run.
        previous_checkpoint: The previous step's final weights; None in step 0.
        previous_model: The model config of that checkpoint.
    """

    scenario: Scenario
    classes: ClassList
    step: Step
    selection: Selection
    method: StepMethod
    folder: Path
    first_method: StepMethod
    start_from: Path | None
    previous_checkpoint: Path | None
    previous_model: Settings | None
    smoke: bool

    def complete(self, part: Settings, registry: Registry, key: str) -> Settings:
        """Check the method's part at ``key``, and fill in its arguments from this context."""
        files = {
            "previous_checkpoint": self.previous_checkpoint,
            "start_from": self.start_from,
            "step_folder": self.folder,
        }
        paths = {name: path and str(path) for name, path in files.items()}
        key = f"{method_key(self.step.index)}.{key}"
        setting = self.selection.setting
        return complete_part(part, registry, key, self.step, setting=setting, **paths)


class Task(ABC):
    """Supplies data sets and metrics. An instance lasts for one plan, so it may cache files."""

    @abstractmethod
    def classes(self, settings: Settings) -> ClassList:
        """Return the data set's classes."""

    @abstractmethod
    def specialise(self, settings: Settings, context: StageContext) -> None:
        """Set the model, datasets, metric and method hooks of one stage, in place."""

    @abstractmethod
    def images(self, dataset: Settings) -> tuple[Images, Images]:
        """Check a specialised dataset's files, and summarise the selected images and all."""

    @abstractmethod
    def stand_in(self, dataset: Settings, folder: Path) -> Settings:
        """Generate a few images with a stock dataset's classes, and return their config."""

    def translate(self, saved: Settings, source: str) -> tuple[Settings, list[int] | int] | None:
        """Return the weights and each step's new outputs, if another toolbox wrote a checkpoint.

        If the checkpoint does not record its steps, return the total number of outputs instead.
        """
        return None

    @abstractmethod
    def protocol(self, settings: Settings) -> Settings:
        """Return the task's own choices that change a score."""

    @abstractmethod
    def prepare_evaluation(self, settings: Settings, tta: bool, show_dir: Path | None) -> None:
        """Adapt a stage's config for scoring, in place."""


TASKS: dict[str, type[Task]] = {}
"""Tasks by the ``default_scope`` that they serve."""

_PACKAGES = {"mmseg": "mmcil.seg", "mmdet": "mmcil.det"}


def task_package(settings: Settings) -> str:
    """Return the module that registers the parts for a config's ``default_scope``."""
    scope = settings.get("default_scope")
    if scope not in _PACKAGES:
        raise InputError(f"default_scope is {scope!r}. Choose from: {', '.join(_PACKAGES)}.")
    return _PACKAGES[scope]
