"""A user's own folder as a detection data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from mmcil.data.folder import read_folder
from mmcil.data.folder.listing import read_listing
from mmcil.engine.task.folder_classes import matched_classes


@DATASETS.register_module()
class FolderDataset(BaseDetDataset):
    """Any folder of objects that ``mmcil check`` reads, inside a step's wrapper.

    Args:
        data_root: The folder.
        split: ``train``, ``val`` or ``all``. A folder without splits holds some images out.
        metainfo: ``classes`` to match with the folder's by name. By default, the folder's own.
        listing: A file in the folder, in which ``extend`` has listed images and their labels.
        **kwargs: Arguments of ``BaseDetDataset``.

    Attributes:
        infos: Data infos whose labels count the classes from 1.
    """

    def __init__(
        self,
        data_root: str,
        split: str = "all",
        metainfo: Mapping[str, Any] | None = None,
        listing: str | None = None,
        **kwargs: Any,
    ) -> None:
        contents = (
            read_listing(Path(data_root, listing)) if listing else read_folder(data_root, "boxes")
        )
        metainfo, positions = matched_classes(contents, metainfo, 1)
        self.infos = contents.split(split)
        for found in (x for info in self.infos for x in info["instances"]):
            found["bbox_label"] = positions[found["bbox_label"]] + 1
        super().__init__(data_root=data_root, metainfo=metainfo, **kwargs)
