"""The wrapper that gives a step points, scribbles or tags in place of masks."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import PixelData
from mmseg.registry import DATASETS

from mmcil.data.file_names import Folder
from mmcil.data.formats.masks import read_mask
from mmcil.data.images import checked_mask, inspect_image, present_values
from mmcil.data.index import inspected, raise_faults
from mmcil.engine.task.step_images import StepImages
from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.seg.data.catalog import MaskCatalog
from mmcil.seg.data.sources import follow, place_clicks
from mmcil.seg.data.step_dataset import StepDataset

EVEN_PRIOR = "even"


def _inspect_map(image_path: str, path: str) -> list[int]:
    mask, checksum = checked_mask(path, inspect_image(image_path))
    return [checksum, *present_values(mask)]


@DATASETS.register_module()
class WeakDataset(StepDataset):
    """Labels a step's images sparsely: what is neither marked nor padding is ``UNLABELLED``.

    Each sample also has ``image_classes``, the channels of the whole image's marked classes.

    Args:
        held_out_by: The data set's masks, which decide the held-out images as they do for scoring.
        prior_maps: A folder of grey PNG files, such as objectness or saliency. Each sample gets
            its own as ``prior``, from 0 to 1. ``even`` gives one half everywhere.
        pseudo_masks: A folder of masks to use as the labels.
        written_here: Whether an earlier stage writes the pseudo-masks, so they cannot be checked.
        *args, **kwargs: Arguments of :class:`StepDataset`.
    """

    def __init__(
        self,
        *args: Any,
        held_out_by: dict[str, Any] | None = None,
        prior_maps: str | None = None,
        pseudo_masks: str | None = None,
        written_here: bool = False,
        **kwargs: Any,
    ) -> None:
        self.held_out_by = held_out_by
        super().__init__(*args, **kwargs)
        step = self.step
        self.checksums: list[int] = []
        self.marked = [*step.outputs[: step.background is not None], *step.supervised]
        self.sparse_table = np.full(256, UNLABELLED, np.uint8)
        self.sparse_table[[*self.marked, IGNORED]] = [*step.channels(self.marked), IGNORED]
        self.even_prior = prior_maps == EVEN_PRIOR
        self.priors = self._files(None if self.even_prior else prior_maps, check=True)
        self.pseudo_masks = self._files(pseudo_masks, check=not written_here, as_labels=True)

    def _files(self, folder: str | None, check: bool, as_labels: bool = False) -> list[str]:
        if folder is None or not self.images:
            return []
        listed = Folder(folder, ".png", required=False)
        files = [listed.find(self.catalog.names[image]) for image in self.images]
        pairs = [(self.catalog.image_paths[i], f) for i, f in zip(self.images, files, strict=True)]
        found = inspected(_inspect_map, pairs) if check else []
        self.checksums += [checksum for checksum, *_ in found]
        allowed = self.catalog.classes.names.keys() | self.catalog.void
        faults = [
            f"{file} holds the unlisted class id {value}."
            for file, (_, *values) in zip(files, found if as_labels else (), strict=False)
            for value in values
            if self.catalog.value_tables[0][value] not in allowed
        ]
        raise_faults(faults, "Give scenario.pseudo_masks the values of the data set's own masks.")
        return files

    def choose_images(self) -> list[int]:
        catalog, rule = self.catalog, self.selection
        images = sorted({*rule.candidates(catalog.class_sets, catalog.names), *catalog.negatives})
        if self.held_out_by:
            dense = MaskCatalog(self.held_out_by)
            held = rule.all_held_out(dense.class_sets, dense.names)
            images = [image for image in images if image not in held]
        tags = {catalog.class_sets[image].intersection(self.step.supervised) for image in images}
        if self.step.labels == "tags" and len(tags) == 1:
            raise InputError(
                f"Every image of step {self.step.index} has the same tags, "
                f"{', '.join(self.step.named(sorted(*tags)))}, so nothing tells those classes from "
                "the rest. List images without any tag in scenario.annotations, or add more "
                "classes per step."
            )
        return images

    def facts(self) -> dict[str, Any]:
        notes = {"notes": self.catalog.notes} if self.catalog.notes else {}
        return {**notes, **({"maps": digest(self.checksums)} if self.checksums else {})}

    def file_values(self) -> list[int]:
        """Return the value that stands for each channel in the data set's masks."""
        table = self.catalog.value_tables[0].tolist()
        # A class of another data set, as COCO's are on VOC, has no value and is never tagged.
        ids = [max(class_id, 0) for class_id in self.step.outputs]
        return [table.index(class_id) if class_id in table else IGNORED for class_id in ids]

    def get_data_info(self, index: int) -> dict[str, Any]:
        return StepImages.get_data_info(self, index)

    def _labels(self, index: int, numbers: np.ndarray) -> np.ndarray:
        image, kind = self.images[index], self.step.labels
        width, height, *_ = self.catalog.image_facts[image]
        if self.pseudo_masks:
            table = self.label_table[self.catalog.value_tables[0]]
            return follow(numbers, table[read_mask(self.pseudo_masks[index])])
        if kind == "scribbles":
            return self.sparse_table[follow(numbers, self.catalog.scribbles(image, self.marked))]
        # People click on objects, so no click is drawn on the background.
        wanted = self.step.supervised if self.catalog.drawn else self.marked
        clicks = self.catalog.clicks(image, wanted) if kind == "points" else []
        return self.sparse_table[place_clicks(numbers, clicks, height, width)]

    def transformed(self, index: int, pipeline: Any) -> dict[str, Any]:
        packed = super().transformed(index, pipeline)
        sample = packed["data_samples"]
        numbers = sample.gt_sem_seg.data[0].numpy()
        labels = torch.from_numpy(self._labels(index, numbers))
        sample.gt_sem_seg = PixelData(data=labels[None].long())
        shown = self.catalog.class_sets[self.images[index]].intersection(self.step.supervised)
        sample.set_metainfo({"image_classes": self.step.channels(sorted(shown))})
        if self.priors or self.even_prior:
            prior = follow(numbers, read_mask(self.priors[index]), 0) / 255 if self.priors else 0.5
            sample.prior = PixelData(data=torch.tensor(prior).float().expand(1, *numbers.shape))
        return packed
