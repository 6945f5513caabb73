"""The base class of the data set wrappers that give a step its own images and labels."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch.utils.data import Dataset

from mmcil.data.pictures import filled_palette
from mmcil.engine.task.catalog import Catalog
from mmcil.engine.training.sampler import Draw
from mmcil.errors import check_choice
from mmcil.scenario import Selection, Step
from mmcil.scenario.selection import showing


class StepImages(Dataset[dict[str, Any]]):
    """Selects a step's images from a stock data set. Subclasses hide other steps' labels.

    Args:
        dataset: A stock data set config.
        step: The fields of :class:`~mmcil.scenario.Step`.
        split: ``train`` and ``held_out`` follow ``selection``; ``val`` takes every image that
            shows a scored class.
        selection: The fields of :class:`~mmcil.scenario.Selection`.
        limit: Keep only this many images.
        lazy_init: Read nothing and hold no images, for stock code that wants only the classes.
    """

    open_catalog: ClassVar[Callable[..., Catalog]]

    def __init__(
        self,
        dataset: dict[str, Any] | Catalog,
        step: Mapping[str, Any],
        split: str = "val",
        selection: Mapping[str, Any] | None = None,
        limit: int | None = None,
        lazy_init: bool = False,
    ) -> None:
        check_choice("split", split, ("train", "held_out", "val"))
        self.catalog: Any = None if lazy_init else dataset
        if isinstance(self.catalog, Mapping):
            self.catalog = type(self).open_catalog(dataset)
        self.step, self.split = Step(**step), split
        self.selection = Selection(**(selection or {"step": 0, "groups": [self.step.supervised]}))
        self.images = [] if lazy_init else self.choose_images()[:limit]

    def choose_images(self) -> list[int]:
        """Return positions in the catalog."""
        if self.split == "val" and self.step.all_val_images:
            return list(range(len(self.catalog.class_sets)))
        if self.split == "val":
            scored = [c for c in self.step.scored if c != self.step.background]
            return showing(self.catalog.class_sets, scored)
        choose = self.selection.train if self.split == "train" else self.selection.held_out
        return choose(self.catalog.class_sets, self.catalog.names)

    def facts(self) -> dict[str, Any]:
        """Return what the results should say about the images. ``notes`` are also printed."""
        return {}

    @property
    def metainfo(self) -> dict[str, Any]:
        """The names and colours of the model's classes."""
        colours = self.catalog.palette if self.catalog else {}
        given = [colours.get(class_id) for class_id in self.step.outputs]
        palette = filled_palette(given, self.step.background is not None)
        return {"classes": tuple(self.step.names), "palette": [*map(tuple, palette)]}

    @property
    def weights(self) -> list[float] | None:
        """How often each image is drawn, if the data infos have a ``weight``."""
        positions = (self.catalog.positions[image] for image in self.images)
        found = [self.catalog.samples[member][i].get("weight") for member, i in positions]
        return None if None in found else found

    def __len__(self) -> int:
        return len(self.images)

    def get_data_info(self, index: int) -> dict[str, Any]:
        """Return what the pipeline starts from."""
        member, position = self.catalog.positions[self.images[index]]
        return {**copy.deepcopy(self.catalog.samples[member][position]), "sample_idx": index}

    def __getitem__(self, index: int | Draw) -> dict[str, Any]:
        if isinstance(index, Draw):
            index.seed_augmentation()
            index = index.image
        member, _ = self.catalog.positions[self.images[index]]
        return self.transformed(index, self.catalog.members[member].pipeline)

    def transformed(self, index: int, pipeline: Any) -> dict[str, Any]:
        """Run an image through its data set's pipeline."""
        return pipeline(self.get_data_info(index))
