"""The wrapper that gives a step its own images and labels."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from mmseg.registry import DATASETS
from torch.utils.data import Dataset

from mmcil.engine.sampler import Draw
from mmcil.errors import check_choice
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.scenario import Selection, Step
from mmcil.scenario.selection import showing
from mmcil.seg.data.catalog import Catalog


def training_table(step: Step, void: set[int], void_as_background: bool) -> np.ndarray:
    """Map mask values to labels, hiding every class that the step does not supervise."""
    table = np.full(256, UNLABELLED if step.background is None else 0, np.uint8)
    table[list(void)] = 0 if void_as_background else IGNORED
    table[step.supervised] = [step.outputs.index(class_id) for class_id in step.supervised]
    return table


def scoring_table(step: Step) -> np.ndarray:
    """Map mask values to labels, ignoring every class that the step does not score."""
    table = np.full(256, IGNORED, np.uint8)
    table[step.scored] = [step.outputs.index(class_id) for class_id in step.scored]
    return table


@DATASETS.register_module()
class StepDataset(Dataset[dict[str, Any]]):
    """Selects a step's images from a stock data set, and relabels their masks.

    Labels are replaced as the mask is loaded, so no later transform can see a hidden class.

    Args:
        dataset: A stock data set config.
        step: The fields of :class:`~mmcil.scenario.Step`.
        split: ``train`` and ``held_out`` follow ``selection``; ``val`` takes every image that
            shows a scored class.
        selection: The fields of :class:`~mmcil.scenario.Selection`.
        void: Whether training takes void pixels as ``background``, or is to ``ignore`` them.
        limit: Keep only this many images.
    """

    def __init__(
        self,
        dataset: dict[str, Any] | Catalog,
        step: Mapping[str, Any],
        split: str = "val",
        selection: Mapping[str, Any] | None = None,
        void: str = "ignore",
        limit: int | None = None,
    ) -> None:
        check_choice("split", split, ("train", "held_out", "val"))
        self.catalog = catalog = dataset if isinstance(dataset, Catalog) else Catalog(dataset)
        self.step = own = Step(**step)
        if split == "val":
            images = showing(catalog.class_sets, [c for c in own.scored if c != own.background])
        else:
            rule = Selection(**(selection or {"step": 0, "groups": [own.supervised]}))
            choose = rule.train if split == "train" else rule.held_out
            images = choose(catalog.class_sets, catalog.names)
        self.images = images[:limit]
        self.label_table = (
            training_table(own, catalog.void, void == "background")
            if split == "train"
            else scoring_table(own)
        )

    @property
    def metainfo(self) -> dict[str, Any]:
        """The names and colours of the model's channels."""
        palette = [list(self.catalog.palette.get(c, (0, 0, 0))) for c in self.step.outputs]
        return {"classes": tuple(self.step.names), "palette": palette}

    def __len__(self) -> int:
        return len(self.images)

    def get_data_info(self, index: int) -> dict[str, Any]:
        """Return what the pipeline starts from."""
        member, position = self.catalog.positions[self.images[index]]
        info = copy.deepcopy(self.catalog.samples[member][position])
        return {**info, "sample_idx": index, "label_table": self.label_table}

    def __getitem__(self, index: int | Draw) -> dict[str, Any]:
        if isinstance(index, Draw):
            index.seed_augmentation()
            index = index.image
        member, _ = self.catalog.positions[self.images[index]]
        return self.catalog.members[member].pipeline(self.get_data_info(index))
