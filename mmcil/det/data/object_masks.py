"""Data sets whose objects are drawn in PNG files."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmdet.datasets import BaseDetDataset, VOCDataset
from mmdet.registry import DATASETS
from pycocotools import mask as rle

from mmcil.data.file_names import IMAGE_SUFFIXES, Folder
from mmcil.data.formats.objects import AnnotatedImage, Annotation
from mmcil.data.image_lists import read_names
from mmcil.data.images import checked_mask, inspect_image, present_values
from mmcil.data.index import inspected
from mmcil.data.shapes import SHAPES, shapes_folder
from mmcil.labels import IGNORED


def _inspect_objects(image_path: str, classes_path: str, objects_path: str) -> list[Any]:
    """Return each object's number, class id, box and run-length encoding."""
    image = inspect_image(image_path)
    classes, objects = (checked_mask(path, image)[0] for path in (classes_path, objects_path))
    found = []
    for number in sorted(set(present_values(objects)) - {0, IGNORED}):
        inside = objects == number
        encoded = rle.encode(np.asfortranarray(inside))
        left, top, width, height = rle.toBbox(encoded).tolist()
        mask = {"size": list(inside.shape), "counts": encoded["counts"].decode()}
        class_id = int(np.bincount(classes[inside]).argmax())
        found.append([number, class_id, [left, top, left + width, top + height], mask])
    return found


class ObjectMaskDataset(BaseDetDataset):
    """Each image has a mask of class ids, from 1, and a mask of object numbers."""

    def files(self) -> list[tuple[str, str, str]]:
        """Return the paths of each image, its class mask and its object mask."""
        raise NotImplementedError

    def annotated_images(self) -> list[AnnotatedImage]:
        """Read the masks, or their cached objects."""
        names, files = dict(enumerate(self.metainfo["classes"], 1)), self.files()
        images = []
        for (image, _, path), found in zip(files, inspected(_inspect_objects, files), strict=True):
            objects = [
                Annotation(f"Object {n} in {path}", names.get(c, f"id {c}"), box, mask=mask)
                for n, c, box, mask in found
            ]
            images.append(AnnotatedImage(image, objects))
        return images


@DATASETS.register_module()
class VOCInstanceDataset(ObjectMaskDataset):
    """SBD's objects, where ``mmcil prepare sbd`` has added them to VOC2012; else VOC's own.

    Args:
        split: ``train`` or ``val``.
        **kwargs: Arguments of ``BaseDetDataset``. ``data_root`` is ``VOCdevkit/VOC2012``.
    """

    METAINFO = VOCDataset.METAINFO

    def __init__(self, split: str, **kwargs: Any) -> None:
        self.split = split
        super().__init__(**kwargs)

    def files(self) -> list[tuple[str, str, str]]:
        root = Path(self.data_root)
        has_sbd = (root / "ImageSets/SBD").is_dir()
        lists, ending = ("SBD", "Aug") if has_sbd else ("Segmentation", "")
        images = Folder(str(root / "JPEGImages"), ".jpg", IMAGE_SUFFIXES)
        classes = Folder(str(root / f"SegmentationClass{ending}"), ".png")
        objects = Folder(str(root / f"SegmentationObject{ending}"), ".png")
        stems = map(images.listed, read_names(root / "ImageSets" / lists / f"{self.split}.txt"))
        return [(images.find(s), classes.find(s), objects.find(s)) for s in dict.fromkeys(stems)]


@DATASETS.register_module()
class ShapeInstanceDataset(ObjectMaskDataset):
    """The generated shapes as objects. An image shows each class at most once.

    Args:
        split: ``train`` or ``val``.
        data_root: Where the images are kept. By default, in mmcil's cache.
        **kwargs: Arguments of ``BaseDetDataset``.
    """

    generated = True
    METAINFO: ClassVar[dict[str, Any]] = {
        "classes": tuple(SHAPES),
        "palette": [colour for colour, _ in SHAPES.values()],
    }

    def __init__(self, split: str, data_root: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_root=shapes_folder(split, data_root), **kwargs)

    def files(self) -> list[tuple[str, str, str]]:
        masks = sorted(Path(self.data_root, "masks").iterdir())
        return [(str(Path(self.data_root, "images", m.name)), str(m), str(m)) for m in masks]
