"""A stock mmdet data set, listed, checked and indexed by class."""

import copy
import warnings
from functools import cached_property
from typing import Any

from mmdet.datasets import CocoDataset, XMLDataset

from mmcil.compat import private
from mmcil.data.formats.coco_json import read_coco
from mmcil.data.formats.objects import check_objects
from mmcil.data.formats.voc_xml import read_voc
from mmcil.data.index import raise_faults
from mmcil.det.crowded import LoadCrowdedAnnotations
from mmcil.det.data.folder import FolderDataset
from mmcil.det.data.object_masks import ObjectMaskDataset
from mmcil.engine.config.loading import leaf_datasets
from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.task.catalog import Catalog, build_member

READERS = {
    XMLDataset: read_voc,
    CocoDataset: read_coco,
    ObjectMaskDataset: ObjectMaskDataset.annotated_images,
}


class ObjectCatalog(Catalog):
    """The images and objects of a data set config. Ids count ``metainfo.classes`` from 1.

    Attributes:
        style: The kind of AP that goes with the annotation format.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        leaves = leaf_datasets(copy.deepcopy(config))
        for transform in nested_dicts([leaf.get("pipeline") for leaf in leaves]):
            if transform.get("type") == "LoadAnnotations":
                transform["type"] = LoadCrowdedAnnotations.__name__
        members = [build_member(leaf, (*READERS, FolderDataset)) for leaf in leaves]
        super().__init__(members, first_id=1)
        self.style = "coco" if isinstance(self.members[0], CocoDataset) else "voc"

    def _read(self, member: Any) -> list[dict[str, Any]]:
        if isinstance(member, FolderDataset):
            return member.infos
        read = next(read for kind, read in READERS.items() if isinstance(member, kind))
        infos, faults, notes = check_objects(read(member), self.classes)
        raise_faults(faults, "Correct these, or list further classes in metainfo.classes.")
        for note in notes:
            warnings.warn(note, stacklevel=1)
        return infos

    @cached_property
    def samples(self) -> list[list[dict[str, Any]]]:
        for member in self.members:
            member.data_list = self._read(member)
            private.apply_indices(member)
        return [member.data_list for member in self.members]

    @cached_property
    def objects(self) -> list[list[dict[str, Any]]]:
        """Per image, its objects, with class ids for labels."""
        return [sample["instances"] for samples in self.samples for sample in samples]

    @cached_property
    def class_sets(self) -> list[frozenset[int]]:
        """Per image, the ids of its objects that are neither difficult nor crowds."""
        return [frozenset(x["bbox_label"] for x in o if not x["ignore_flag"]) for o in self.objects]

    @cached_property
    def checksums(self) -> list[int]:
        return [sample["checksum"] for samples in self.samples for sample in samples]
