"""The wrapper that gives a step its own images and objects."""

from typing import Any

from mmdet.registry import DATASETS

from mmcil.data.formats.objects import missing_masks
from mmcil.data.index import raise_faults
from mmcil.det.data.catalog import ObjectCatalog
from mmcil.engine.task.step_images import StepImages
from mmcil.engine.training.sampler import Draw
from mmcil.errors import TrainingError

MOST_AUGMENTATION_TRIES = 100


@DATASETS.register_module()
class StepObjectsDataset(StepImages):
    """Selects a step's images from a VOC or COCO data set, and drops other steps' objects.

    Args:
        with_masks: Whether each object must have a mask.
        *args, **kwargs: Arguments of :class:`~mmcil.engine.task.step_images.StepImages`.
    """

    open_catalog = ObjectCatalog

    def __init__(self, *args: Any, with_masks: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shown = self.step.supervised if self.split == "train" else self.step.scored
        self.labels = dict(zip(shown, self.step.channels(shown), strict=True))
        faults = missing_masks(x for i in self.images if with_masks for x in self._objects(i))
        raise_faults(faults, "Add the masks, or use a detector without a mask head.")

    def choose_images(self) -> list[int]:
        if self.split != "val" or self.step.all_val_images:
            return super().choose_images()
        # Difficult objects and empty images still expose false detections.
        scored = set(self.step.scored)
        return [
            image
            for image, objects in enumerate(self.catalog.objects)
            if not objects or any(found["bbox_label"] in scored for found in objects)
        ]

    def _objects(self, image: int) -> list[dict[str, Any]]:
        return [
            {**found, "bbox_label": self.labels[found["bbox_label"]]}
            for found in self.catalog.objects[image]
            if found["bbox_label"] in self.labels
        ]

    def get_data_info(self, index: int) -> dict[str, Any]:
        objects = self._objects(self.images[index])
        return {**super().get_data_info(index), "img_id": index, "instances": objects}

    def __getitem__(self, index: int | Draw) -> dict[str, Any]:
        position = index.image if isinstance(index, Draw) else index
        # A stock crop returns None when it keeps no object.
        for attempt in range(MOST_AUGMENTATION_TRIES):
            if (packed := super().__getitem__(position if attempt else index)) is not None:
                break
        else:
            raise TrainingError(
                f"The pipeline keeps rejecting {self.get_data_info(position)['img_path']}. "
                "Loosen its crop or filter, or take the image out."
            )
        if self.split != "train":
            # Metrics read the truth from here, untouched by the pipeline.
            views = packed["data_samples"]
            for sample in views if isinstance(views, list) else [views]:
                truth = self._objects(self.images[position])
                sample.set_metainfo({"instances": truth, "img_id": position})
        return packed
