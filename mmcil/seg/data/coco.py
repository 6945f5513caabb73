"""COCO-Stuff's raw pixel maps, read as each benchmark needs them. No file is converted."""

from collections.abc import Set
from typing import Any, ClassVar

import numpy as np
from mmseg.datasets import BaseSegDataset, COCOStuffDataset
from mmseg.registry import DATASETS

from mmcil.data.formats.coco_ids import FIRST_STUFF, RAW_CLASSES, RAW_IDS, THING_IDS, VOC_TO_COCO
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.seg.data.voc import AugmentedVOCDataset

THINGS = {
    "classes": ("background", *COCOStuffDataset.METAINFO["classes"][: len(THING_IDS)]),
    "palette": [[0, 0, 0], *COCOStuffDataset.METAINFO["palette"][: len(THING_IDS)]],
    "class_ids": [0, *THING_IDS],
}


def _table(ids: list[int]) -> np.ndarray:
    """Return a table that maps value ``i`` to ``ids[i]``, and other non-void values to no class."""
    return np.array([*ids, *[IGNORED - 2] * (IGNORED - len(ids)), IGNORED], np.uint8)


@DATASETS.register_module()
class RawCocoStuffDataset(BaseSegDataset):
    """COCO-Stuff's 171 labelled classes. An id is the raw value, from 0 to 181."""

    METAINFO: ClassVar[dict[str, Any]] = {**COCOStuffDataset.METAINFO, "class_ids": RAW_IDS}

    def check_values(self, values: Set[int]) -> None:
        """Refuse maps that another tool has converted, whose ids would name other classes."""
        if values and max(values - {IGNORED}, default=0) < FIRST_STUFF:
            raise InputError(
                f"No map in {self.data_prefix['seg_map_path']} shows any stuff, so they seem to "
                "have been converted. Give the raw maps, as `mmcil prepare cocostuff` does."
            )


@DATASETS.register_module()
class CocoThingsDataset(RawCocoStuffDataset):
    """COCO's 80 things, with stuff as background. An id is COCO's category id."""

    METAINFO = THINGS
    value_table = _table([*range(1, FIRST_STUFF + 1), *[0] * (RAW_CLASSES - FIRST_STUFF)])


@DATASETS.register_module()
class VOCAsCocoDataset(AugmentedVOCDataset):
    """VOC's masks under the names and ids of ``CocoThingsDataset``."""

    METAINFO = THINGS
    value_table = _table(VOC_TO_COCO)
