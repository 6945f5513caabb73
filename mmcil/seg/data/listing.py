"""Pairs images with masks, whichever way their list was saved."""

import os
from typing import Any

from mmcil.data.file_names import IMAGE_SUFFIXES, Folder
from mmcil.data.image_lists import read_names


def list_samples(dataset: Any, names_file: str, mask_folder: str) -> list[dict[str, Any]]:
    """Do the work of ``BaseSegDataset.load_data_list``, which misreads many ordinary lists."""
    images = Folder(dataset.data_prefix["img_path"], dataset.img_suffix, IMAGE_SUFFIXES)
    required = getattr(dataset, "needs_masks", True)
    masks = Folder(mask_folder, dataset.seg_map_suffix, required=required)
    if names_file and not os.path.isdir(names_file):
        stems = [images.listed(name) for name in read_names(names_file)]
    else:
        # Where masks lie beside their images, they are not images themselves.
        shared = os.path.isdir(masks.path) and os.path.samefile(images.path, masks.path)
        names = sorted(name for found in images.files.values() for name in found)
        stems = [images.stem(n) for n in names if not (shared and n.endswith(masks.suffix))]
    return [
        {
            "img_path": images.find(stem),
            "seg_map_path": masks.find(stem),
            "reduce_zero_label": dataset.reduce_zero_label,
            "seg_fields": [],
        }
        for stem in dict.fromkeys(stems)
    ]
