"""Pairs images with masks, whichever way their list was saved."""

import os
from collections import defaultdict
from typing import Any

from mmcil.errors import InputError
from mmcil.image_lists import read_names

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class _Folder:
    """A folder's files by name without suffix, whatever their letter case."""

    def __init__(self, path: str, suffix: str, others: tuple[str, ...] = ()) -> None:
        if not os.path.isdir(path):
            raise InputError(f"The data folder {path} does not exist. Check --data-root.")
        self.path, self.suffix = path, suffix
        self._accepted = others if suffix in others else (suffix.lower(),)
        self.files: dict[str, list[str]] = defaultdict(list)
        for parent, folders, names in os.walk(path, followlinks=True):
            folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
            prefix = os.path.join(parent, "")[len(os.path.join(path, "")) :]
            for name in names:
                stem = self.stem(name)
                if stem != name and not name.startswith("."):
                    self.files[(prefix + stem).casefold()].append(prefix + name)

    def stem(self, name: str) -> str:
        """Take off the suffix, if the name has one that this folder accepts."""
        lower = name.lower()
        for suffix in self._accepted:
            if lower.endswith(suffix):
                return name[: len(name) - len(suffix)]
        return name

    def find(self, stem: str) -> str:
        """Return the file for a name, or the path where it should have been."""
        expected = stem + self.suffix
        found = self.files.get(stem.casefold(), [expected])
        if expected not in found and len(found) > 1:
            raise InputError(f"{self.path} holds both {found[0]} and {found[1]}. Remove one.")
        return os.path.join(self.path, expected if expected in found else found[0])


def list_samples(dataset: Any, names_file: str, mask_folder: str) -> list[dict[str, Any]]:
    """Do the work of ``BaseSegDataset.load_data_list``, which misreads many ordinary lists."""
    images = _Folder(dataset.data_prefix["img_path"], dataset.img_suffix, IMAGE_SUFFIXES)
    masks = _Folder(mask_folder, dataset.seg_map_suffix)
    if names_file and not os.path.isdir(names_file):
        stems = [
            name if name.casefold() in images.files else images.stem(name)
            for name in read_names(names_file)
        ]
    else:
        # Where masks lie beside their images, they are not images themselves.
        shared = os.path.samefile(images.path, masks.path)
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
