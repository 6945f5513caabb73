"""Reads COCO's JSON annotations, however they were saved."""

import os
from typing import Any

import numpy as np

from mmcil.data.formats.objects import AnnotatedImage, Annotation, whole_number
from mmcil.data.formats.run_lengths import check_runs
from mmcil.data.index import noting, raise_faults
from mmcil.data.text_files import expecting, read_json
from mmcil.errors import InputError

BOXES_SAMPLED = 100
FEWEST_COORDINATES = 6


def is_coco(content: Any) -> bool:
    """Return whether a JSON file has COCO's form, even if a part is missing."""
    parts = ("images", "annotations", "categories")
    return isinstance(content, dict) and sum(isinstance(content.get(x), list) for x in parts) > 1


def _mask(segmentation: Any) -> Any:
    if isinstance(segmentation, list):
        if segmentation and not isinstance(segmentation[0], list):  # One polygon, unwrapped.
            segmentation = [segmentation]
        if any(len(polygon) % 2 for polygon in segmentation):
            raise ValueError("its polygon has an odd number of coordinates")
        # A polygon with fewer than three corners covers no pixel.
        return [polygon for polygon in segmentation if len(polygon) >= FEWEST_COORDINATES]
    if not segmentation:
        return segmentation
    mask = dict(size=[*map(whole_number, segmentation["size"])], counts=segmentation["counts"])
    check_runs(mask)
    return mask


def _object(found: dict[str, Any], source: str, names: dict[Any, str]) -> Annotation:
    if found["category_id"] not in names:
        raise InputError(f"{source} has the category_id {found['category_id']}, which is unlisted.")
    left, top, width, height = map(float, found["bbox"])
    return Annotation(
        source,
        names[found["category_id"]],
        (left, top, left + width, top + height),
        bool(whole_number(found.get("iscrowd")) or whole_number(found.get("ignore"))),
        _mask(found.get("segmentation")),
    )


def _box_form_fault(objects: list[Annotation]) -> str | None:
    """Describe the boxes' format, if most are not COCO's ``x, y, width, height`` in pixels."""
    sample = objects[:: max(len(objects) // BOXES_SAMPLED, 1)]
    if sample and all(0 <= value <= 2 for found in sample for value in found.box):
        return "shares of the image"
    votes = 0
    for found in (own for own in sample if own.mask and isinstance(own.mask, list)):
        left, top, right, bottom = found.box
        far = np.concatenate(found.mask).astype(float).reshape(-1, 2).max(0)
        as_size = abs(far - (right, bottom)).max() <= 1
        as_corner = abs(far - (right - left, bottom - top)).max() <= 1
        votes += int(as_corner) - int(as_size)
    return "two corners, as their polygons show" if votes > len(sample) / 2 else None


def coco_images(content: Any, path: str, faults: list[str]) -> list[AnnotatedImage]:
    """Return a file's images under the names that it gives them."""
    with expecting(path, "a COCO annotation file"):
        named = {(category["id"], str(category["name"])) for category in content["categories"]}
        names, images = dict(named), content["images"]
        objects: dict[Any, list[Annotation]] = {image["id"]: [] for image in images}
        faults += [f"{path} gives two categories the same id."] * (len(names) < len(named))
        faults += [f"{path} gives two images the same id."] * (len(objects) < len(images))
        for found in content["annotations"]:
            source = f"Annotation {found.get('id')} in {path}"
            with noting(faults), expecting(source, "a COCO object"):
                if found["image_id"] not in objects:
                    raise InputError(f"{source} has an image_id that the file does not list.")
                objects[found["image_id"]].append(_object(found, source, names))
        if form := _box_form_fault([found for own in objects.values() for found in own]):
            faults.append(f"The boxes in {path} are {form}. Write x, y, width, height in pixels.")
        return [
            AnnotatedImage(
                str(image["file_name"]),
                objects[image["id"]],
                f"image {image['id']} of {path}",
                (whole_number(image.get("width")), whole_number(image.get("height"))),
            )
            for image in images
        ]


def coco_classes(content: dict[str, Any]) -> list[str]:
    """Return the category names, without the unused parent category that Roboflow adds."""
    parents = {str(category.get("supercategory")) for category in content["categories"]}
    used = {str(found.get("category_id")) for found in content["annotations"]}
    return [
        str(own["name"])
        for own in content["categories"]
        if str(own["id"]) in used
        or own["name"] == own.get("supercategory")
        or str(own["name"]) not in parents
    ]


def read_coco(dataset: Any) -> list[AnnotatedImage]:
    """Replace ``CocoDataset.load_data_list``, which numbers classes by the file's order."""
    faults: list[str] = []
    images = coco_images(read_json(dataset.ann_file), dataset.ann_file, faults)
    raise_faults(faults, "Correct these annotations.")
    folder = dataset.data_prefix.get("img") or dataset.data_root or ""
    return [image._replace(path=os.path.join(folder, image.path)) for image in images]
