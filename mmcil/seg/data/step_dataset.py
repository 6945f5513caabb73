"""The wrapper that gives a step its own images and labels."""

from typing import Any

import numpy as np
from mmseg.registry import DATASETS

from mmcil.engine.task.step_images import StepImages
from mmcil.errors import InputError
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.scenario import Step
from mmcil.seg.data.weak_catalog import open_catalog


def training_table(step: Step, void: set[int], void_as_background: bool) -> np.ndarray:
    """Map mask values to labels, hiding every class that the step does not supervise."""
    table = np.full(256, UNLABELLED if step.background is None else 0, np.uint8)
    table[list(void)] = 0 if void_as_background else IGNORED
    table[step.ignored] = IGNORED
    table[step.supervised] = step.channels(step.supervised)
    return table


def scoring_table(step: Step) -> np.ndarray:
    """Map mask values to labels, ignoring every class that the step does not score."""
    table = np.full(256, IGNORED, np.uint8)
    table[step.scored] = step.channels(step.scored)
    return table


@DATASETS.register_module()
class StepDataset(StepImages):
    """Selects a step's images from a stock data set, and relabels their masks.

    Labels are replaced as the mask is loaded, so no later transform can see a hidden class.

    Args:
        void: Whether training takes void pixels as ``background``, or is to ``ignore`` them.
        *args, **kwargs: Arguments of :class:`~mmcil.engine.task.step_images.StepImages`.
    """

    open_catalog = staticmethod(open_catalog)

    def __init__(self, *args: Any, void: str = "ignore", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = self.catalog.given_labels if self.catalog else "masks"
        if given not in ("masks", self.step.labels if self.split == "train" else "masks"):
            raise InputError(
                f"{self.catalog.members[0].data_root} holds {given}. They cannot be scored on, "
                f"and train only a later step with scenario.labels={given}. Use `mmcil extend`."
            )
        self.label_table = (
            training_table(self.step, self.catalog.void, void == "background")
            if self.split == "train"
            else scoring_table(self.step)
        )

    def get_data_info(self, index: int) -> dict[str, Any]:
        member, _ = self.catalog.positions[self.images[index]]
        table = self.table_for(index)[self.catalog.value_tables[member]]
        return {**super().get_data_info(index), "label_table": table}

    def table_for(self, index: int) -> np.ndarray:
        """Return the labels of one image's class ids."""
        return self.label_table

    def channels_shown(self, index: int) -> list[int]:
        """Return the channels that an image's mask holds, without reading it."""
        ids = sorted(self.catalog.class_sets[self.images[index]])
        return sorted(set(self.table_for(index)[ids].tolist()) - {IGNORED, UNLABELLED})
