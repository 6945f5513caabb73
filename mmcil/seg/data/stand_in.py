"""Generated images with a data set's classes, to time a config before its data is at hand."""

from pathlib import Path
from typing import Any

import numpy as np
from mmseg.registry import DATASETS
from PIL import Image

from mmcil.engine.method import part_class

IMAGES = 32
SIZE = (500, 375)  # That of a typical VOC or ADE20K photograph.


def write_stand_in(dataset: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write images that each show every class, and return their config with the same pipeline."""
    metainfo = dataset.get("metainfo") or part_class(dataset, DATASETS, "dataset").METAINFO
    shift = bool(dataset.get("reduce_zero_label"))
    generator = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for number in range(IMAGES):
        colours = generator.integers(256, size=(48, 64, 3), dtype=np.uint8)
        ids = np.resize(generator.permutation(len(metainfo["classes"])) + shift, (16, 16))
        Image.fromarray(colours).resize(SIZE).save(folder / f"images/{number}.jpg")
        mask = Image.fromarray(ids.astype(np.uint8)).resize(SIZE, Image.Resampling.NEAREST)
        mask.save(folder / f"masks/{number}.png")
    return dict(
        type="BaseSegDataset",
        data_root=str(folder),
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        metainfo=dict(classes=list(metainfo["classes"])),
        reduce_zero_label=shift,
        pipeline=dataset["pipeline"],
    )
