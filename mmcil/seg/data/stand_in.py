"""Generated images with a data set's classes, to time a config before its data is at hand."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmcil.data.synthetic.stand_in import SIZE, write_images
from mmcil.engine.task.catalog import class_names


def write_stand_in(dataset: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write images that each show most classes, and return their config with the same pipeline."""
    names, shift = class_names(dataset), bool(dataset.get("reduce_zero_label"))
    generator = np.random.default_rng(0)
    (folder / "masks").mkdir(parents=True)
    for image in write_images(folder / "images"):
        ids = np.resize(generator.permutation(len(names))[1 + len(names) // 4 :] + shift, (16, 16))
        mask = Image.fromarray(ids.astype(np.uint8)).resize(SIZE, Image.Resampling.NEAREST)
        mask.save(folder / f"masks/{image.stem}.png")
    return dict(
        type="BaseSegDataset",
        data_root=str(folder),
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        metainfo=dict(classes=names),
        reduce_zero_label=shift,
        pipeline=dataset["pipeline"],
    )
