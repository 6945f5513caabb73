"""A stock mmseg data set, listed, checked and indexed by class."""

import copy
import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS, TASK_UTILS

from mmcil.engine.config import leaf_datasets
from mmcil.engine.method import part_class
from mmcil.engine.stock import nested_dicts
from mmcil.errors import InputError, blame
from mmcil.labels import IGNORED
from mmcil.scenario import ClassList
from mmcil.seg.data.index import Entry, raise_faults
from mmcil.seg.data.listing import list_samples


def _check_paths(config: Mapping[str, Any]) -> None:
    """Name what is missing, where stock constructors have a bare ``assert``."""
    root = Path(config.get("data_root") or "")
    if not root.is_dir():
        raise InputError(
            f"The data folder {root} does not exist. Give it with --data-root, "
            "or download a benchmark with `mmcil prepare`."
        )
    for part in [*config.get("data_prefix", {}).values(), config.get("ann_file", "")]:
        if not (root / part).exists():
            raise InputError(
                f"{root / part} does not exist. --data-root must be the data set's own folder, "
                f"which holds {Path(part).parts[0]}."
            )


def _build_member(config: dict[str, Any]) -> Any:
    found = part_class(config, DATASETS, "dataset")
    if not issubclass(found, BaseSegDataset):
        raise InputError(
            f"dataset.type={config['type']} is not supported. "
            "Use a data set derived from BaseSegDataset, or a ConcatDataset of them."
        )
    if not getattr(found, "generated", False):
        _check_paths(config)
    loaders = [
        t for t in nested_dicts(config.get("pipeline")) if t.get("type") == "LoadAnnotations"
    ]
    if not loaders:
        raise InputError(
            f"The pipeline of {config['type']} needs LoadAnnotations, "
            "which is where other steps' labels are hidden."
        )
    for loader in loaders:
        loader.clear()
        loader["type"] = "LoadStepLabels"
    with blame(f"the data set {config['type']}"):
        member = DATASETS.build({**config, "lazy_init": True})
    if member.label_map is not None:
        raise InputError(
            f"metainfo.classes differs from the classes of {config['type']}, which renumbers "
            "them. Choose classes in scenario.steps, or use BaseSegDataset for your own."
        )
    return member


class Catalog:
    """All the images of a data set config, or of the members of a ``ConcatDataset`` config.

    Files are first read when an attribute that needs them is used.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        configs = leaf_datasets(copy.deepcopy(config))
        sources = [leaf.pop("class_source", dict(type="MaskClasses")) for leaf in configs]
        self._sources = [TASK_UTILS.build(source) for source in sources]
        self.members = [_build_member(leaf) for leaf in configs]
        first = self.members[0]
        if not first.metainfo.get("classes"):
            raise InputError("The data set has no class names. Give its metainfo.classes.")
        if len({(tuple(m.metainfo["classes"]), m.reduce_zero_label) for m in self.members}) > 1:
            raise InputError("The members of a ConcatDataset must have the same classes.")
        first_id = 1 if first.reduce_zero_label else 0
        self.classes = ClassList(dict(enumerate(first.metainfo["classes"], first_id)))
        self.palette = dict(enumerate(first.metainfo["palette"], first_id))
        self.void = {IGNORED, first.ignore_index, *([0] if first.reduce_zero_label else [])}

    @cached_property
    def samples(self) -> list[list[dict[str, Any]]]:
        """Per member, its data infos."""
        for member in self.members:
            if type(member).load_data_list is BaseSegDataset.load_data_list:
                masks = member.data_prefix["seg_map_path"]
                member.load_data_list = partial(list_samples, member, member.ann_file, masks)
            member.serialize_data = False
            member.full_init()
        return [member.data_list for member in self.members]

    @cached_property
    def positions(self) -> list[tuple[int, int]]:
        """Per image, its member and its position there."""
        return [(m, i) for m, samples in enumerate(self.samples) for i in range(len(samples))]

    @cached_property
    def names(self) -> list[str]:
        """Per image, its file name without folder or suffix."""
        paths = [sample["img_path"] for samples in self.samples for sample in samples]
        return [os.path.splitext(os.path.basename(path))[0] for path in paths]

    @cached_property
    def entries(self) -> list[Entry]:
        """Per image, its annotation values and checksum."""
        per_member = zip(self._sources, self.samples, strict=True)
        entries = [entry for source, samples in per_member for entry in source(samples)]
        allowed = self.classes.names.keys() | self.void
        faults = [
            f"{self.samples[m][i].get('seg_map_path')} holds the unlisted class id {min(unknown)}."
            for (m, i), entry in zip(self.positions, entries, strict=True)
            if (unknown := set(entry.values) - allowed)
        ]
        raise_faults(faults, "Correct these masks, or add the classes to metainfo.classes.")
        return entries

    @cached_property
    def class_sets(self) -> list[frozenset[int]]:
        """Per image, the ids of its classes."""
        return [frozenset(entry.values).difference(self.void) for entry in self.entries]
