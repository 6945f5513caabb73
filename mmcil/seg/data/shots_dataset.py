"""The wrapper that gives a few-shot step its shots."""

import copy
from itertools import takewhile
from typing import Any

import numpy as np
from mmcv.transforms import Compose
from mmseg.registry import DATASETS

from mmcil.labels import IGNORED
from mmcil.scenario.shots import Shots
from mmcil.seg.data.step_dataset import StepDataset


@DATASETS.register_module()
class ShotsDataset(StepDataset):
    """A step's shots, each decoded once. A shot labels no other new class than its own."""

    def choose_images(self) -> list[int]:
        classes = dict(zip(self.step.added, self.step.named(self.step.added), strict=True))
        self.shots = Shots(**(self.selection.shots or {})).choose(
            classes, super().choose_images(), self.catalog.class_sets, self.catalog.names
        )
        self._loaded: dict[int, dict[str, Any]] = {}
        return [image for image, _ in self.shots]

    def facts(self) -> dict[str, Any]:
        names, classes = self.catalog.names, self.catalog.classes.names
        added = self.step.added
        shots = {classes[c]: [names[i] for i, own in self.shots if own == c] for c in added}
        return {"shots": shots}

    def table_for(self, index: int) -> np.ndarray:
        table = self.label_table.copy()
        table[[c for c in self.step.added if c != self.shots[index][1]]] = IGNORED
        return table

    def transformed(self, index: int, pipeline: Any) -> dict[str, Any]:
        loads = list(takewhile(lambda t: type(t).__name__.startswith("Load"), pipeline.transforms))
        if index not in self._loaded:
            self._loaded[index] = Compose(loads)(self.get_data_info(index))
        return Compose(pipeline.transforms[len(loads) :])(copy.deepcopy(self._loaded[index]))
