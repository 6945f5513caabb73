"""A stock mmseg data set, listed, checked and indexed by class."""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from mmseg.datasets import BaseSegDataset
from mmseg.registry import TASK_UTILS

from mmcil.data.index import raise_faults
from mmcil.engine.config.loading import leaf_datasets
from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.task.catalog import Catalog, build_member
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.scenario.classes import is_background
from mmcil.seg.data.listing import list_samples
from mmcil.seg.data.mask_classes import Entry, MaskClasses

SAME_VALUES = np.arange(256, dtype=np.uint8)


def _build_member(config: dict[str, Any], needs_masks: bool) -> Any:
    transforms = nested_dicts(config.get("pipeline"))
    loaders = [t for t in transforms if t.get("type") == "LoadAnnotations"]
    for loader in loaders:
        loader.clear()
        loader["type"] = "LoadStepLabels"
    member = build_member(config, (BaseSegDataset,), None if needs_masks else "seg_map_path")
    member.needs_masks = needs_masks
    if not loaders:
        raise InputError(
            f"The pipeline of {config['type']} needs LoadAnnotations, "
            "which is where other steps' labels are hidden."
        )
    if member.label_map is not None:
        raise InputError(
            f"metainfo.classes differs from the classes of {config['type']}, which renumbers "
            "them. Choose classes in scenario.steps, or use BaseSegDataset for your own."
        )
    return member


class MaskCatalog(Catalog):
    """The images and masks of a data set config. A class's id is its value in the masks."""

    def __init__(self, config: dict[str, Any], needs_masks: bool = True) -> None:
        configs = leaf_datasets(copy.deepcopy(config))
        sources = [leaf.pop("class_source", None) for leaf in configs]
        members = [_build_member(leaf, needs_masks) for leaf in configs]
        self._sources = [
            TASK_UTILS.build(source) if source else getattr(member, "class_source", MaskClasses())
            for source, member in zip(sources, members, strict=True)
        ]
        first = members[0]
        if len({member.reduce_zero_label for member in members}) > 1:
            raise InputError("The members of a ConcatDataset must have the same classes.")
        super().__init__(members, first_id=1 if first.reduce_zero_label else 0)
        self.given_labels = getattr(first, "labels", "masks")
        self.void = {IGNORED, first.ignore_index, *([0] if first.reduce_zero_label else [])}
        # Per member, the class id of each value in its masks.
        self.value_tables = [getattr(member, "value_table", SAME_VALUES) for member in members]

    @cached_property
    def samples(self) -> list[list[dict[str, Any]]]:
        for member in self.members:
            if type(member).load_data_list is BaseSegDataset.load_data_list:
                masks = member.data_prefix["seg_map_path"]
                member.load_data_list = partial(list_samples, member, member.ann_file, masks)
            member.serialize_data = False
            member.full_init()
        return [member.data_list for member in self.members]

    @cached_property
    def entries(self) -> list[Entry]:
        """Per image, its class ids, void included, and its checksum."""
        entries = []
        for position, (source, member) in enumerate(zip(self._sources, self.members, strict=True)):
            found, table = source(self.samples[position]), self.value_tables[position].tolist()
            if hasattr(member, "check_values"):
                member.check_values({value for entry in found for value in entry.values})
            entries += [Entry([table[v] for v in values], checksum) for values, checksum in found]
        allowed = self.classes.names.keys() | self.void
        faults = [
            f"{self.samples[m][i].get('seg_map_path')} holds the unlisted class id {min(unknown)}."
            for (m, i), entry in zip(self.positions, entries, strict=True)
            if (unknown := set(entry.values) - allowed)
        ]
        raise_faults(faults, "Correct these masks, or add the classes to metainfo.classes.")
        self._check_reduced_zero(entries)
        return entries

    def _check_reduced_zero(self, entries: list[Entry]) -> None:
        """With ``reduce_zero_label``, the first name is that of the value 1."""
        if self.members[0].reduce_zero_label and is_background(self.classes.names[1]):
            last = max(self.classes.names)
            if not any(last in entry.values for entry in entries):
                raise InputError(
                    f"With reduce_zero_label=True the value 0 is ignored, so each class takes the "
                    f"next one's pixels, and {self.classes.names[last]!r} has none. Set it to "
                    f"False, or take {self.classes.names[1]!r} out of metainfo.classes."
                )

    @cached_property
    def class_sets(self) -> list[frozenset[int]]:
        """Per image, the ids of its classes."""
        return [frozenset(entry.values).difference(self.void) for entry in self.entries]

    @cached_property
    def checksums(self) -> list[int]:
        return [entry.checksum for entry in self.entries]
