"""A user's own folder as a segmentation data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS

from mmcil.data.folder import read_folder
from mmcil.data.folder.listing import read_listing
from mmcil.engine.task.folder_classes import matched_classes
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.seg.data.mask_classes import Entry


@DATASETS.register_module()
class FolderDataset(BaseSegDataset):
    """Any folder that ``mmcil check`` reads, inside a step's wrapper. Polygons become masks.

    Args:
        data_root: The folder.
        split: ``train``, ``val`` or ``all``. A folder without splits holds some images out.
        metainfo: ``classes`` to match with the folder's by name. By default, the folder's own.
        background: The class that the folder's background stands for.
        listing: A file in the folder, in which ``extend`` has listed images and their labels.
        **kwargs: Arguments of ``BaseSegDataset``.

    Attributes:
        labels: What the images come with: masks, points, scribbles or tags.
    """

    def __init__(
        self,
        data_root: str,
        split: str = "all",
        metainfo: Mapping[str, Any] | None = None,
        background: str | None = None,
        listing: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("reduce_zero_label"):
            raise InputError(
                "FolderDataset matches values with names itself, and reduce_zero_label=True would "
                "give each class the next one's pixels. Remove that key."
            )
        contents = (
            read_listing(Path(data_root, listing)) if listing else read_folder(data_root, "masks")
        )
        metainfo, positions = matched_classes(contents, metainfo, 0, background)
        self.labels = "masks" if contents.kind == "objects" else contents.kind
        self.value_table = np.full(256, IGNORED, np.uint8)
        self.value_table[list(positions)] = list(positions.values())
        self._samples = contents.split(split)
        super().__init__(data_root=data_root, metainfo=metainfo, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        return [dict(sample, reduce_zero_label=False, seg_fields=[]) for sample in self._samples]

    @staticmethod
    def class_source(samples: Sequence[dict[str, Any]]) -> list[Entry]:
        """Return each image's classes as the folder's reader counted them."""
        return [Entry(list(sample["counts"]), sample["checksum"]) for sample in samples]
