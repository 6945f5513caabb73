"""Generated objects with a data set's classes, to time a config before its data is at hand."""

from pathlib import Path
from typing import Any

from mmcil.data.synthetic.stand_in import SIZE, write_images
from mmcil.engine.task.catalog import class_names
from mmcil.files import write_json

OBJECTS_PER_IMAGE = 5


def write_stand_in(dataset: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write images that show the classes in turn, and return their config."""
    names, paths = class_names(dataset), write_images(folder / "images")
    side = SIZE[0] // OBJECTS_PER_IMAGE
    annotations = []
    for number in range(len(paths) * OBJECTS_PER_IMAGE):
        image, left = number // OBJECTS_PER_IMAGE, number % OBJECTS_PER_IMAGE * side
        box, triangle = [left, side, side, side], [left, side, left + side, side, left, 2 * side]
        label = number % len(names)
        annotations.append(
            dict(image_id=image, category_id=label, bbox=box, segmentation=[triangle])
        )
    content = {
        "images": [{"id": image, "file_name": path.name} for image, path in enumerate(paths)],
        "categories": [{"id": label, "name": name} for label, name in enumerate(names)],
        "annotations": annotations,
    }
    write_json(folder / "objects.json", content)
    return dict(
        type="CocoDataset",
        data_root=str(folder),
        ann_file="objects.json",
        data_prefix=dict(img="images"),
        metainfo=dict(classes=names),
        pipeline=dataset["pipeline"],
    )
