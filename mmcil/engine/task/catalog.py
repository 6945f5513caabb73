"""A stock data set config, listed, checked and indexed by class."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.registry import DATASETS

from mmcil.engine.config.method import part_class
from mmcil.errors import InputError, blame
from mmcil.scenario import ClassList


def _check_paths(config: Mapping[str, Any], unused: str | None) -> None:
    """Raise an error that names a missing path. Stock data sets have only a bare ``assert``."""
    root = Path(config.get("data_root") or "")
    if not root.is_dir():
        raise InputError(
            f"The data folder {root} does not exist. Give it with --data-root, "
            "or download a benchmark with `mmcil prepare`."
        )
    folders = [path for key, path in config.get("data_prefix", {}).items() if key != unused]
    for part in filter(None, [*folders, config.get("ann_file")]):
        if not (root / part).exists():
            raise InputError(
                f"{root / part} does not exist. --data-root must be the data set's own folder, "
                f"which holds {Path(part).parts[0]}."
            )


def class_names(config: Mapping[str, Any]) -> list[str]:
    """Return the classes of one stock data set config, whose files need not exist."""
    metainfo = config.get("metainfo") or part_class(config, DATASETS, "dataset").METAINFO
    return list(metainfo["classes"])


def build_member(
    config: dict[str, Any], supported: tuple[type, ...], unused: str | None = None
) -> Any:
    """Build one stock data set, without reading its files. Its ``unused`` folder may be absent."""
    found = part_class(config, DATASETS, "dataset")
    if not issubclass(found, supported):
        raise InputError(
            f"dataset.type={config['type']} is not supported. Use a data set derived from "
            f"{' or '.join(base.__name__ for base in supported)}, or a ConcatDataset of them."
        )
    if not getattr(found, "generated", False):
        _check_paths(config, unused)
    with blame(f"the data set {config['type']}"):
        member = DATASETS.build({**config, "lazy_init": True})
    if not member.metainfo.get("classes"):
        raise InputError("The data set has no class names. Give its metainfo.classes.")
    return member


class Catalog(ABC):
    """All the images of a data set, or of the members of a ``ConcatDataset``.

    Files are first read when an attribute that needs them is used.

    Args:
        members: Stock data sets with the same classes.
        first_id: The id of their first class, unless their metainfo lists ``class_ids``.
    """

    def __init__(self, members: Sequence[Any], first_id: int) -> None:
        self.members = members
        if len({tuple(member.metainfo["classes"]) for member in members}) > 1:
            raise InputError("The members of a ConcatDataset must have the same classes.")
        metainfo = members[0].metainfo
        ids = metainfo.get("class_ids") or range(first_id, first_id + len(metainfo["classes"]))
        self.classes = ClassList(dict(zip(ids, metainfo["classes"], strict=True)))
        self.palette = dict(zip(ids, metainfo.get("palette") or (), strict=False))

    @property
    @abstractmethod
    def samples(self) -> Sequence[Sequence[dict[str, Any]]]:
        """Per member, its data infos."""

    @property
    @abstractmethod
    def class_sets(self) -> Sequence[frozenset[int]]:
        """Per image, the ids of the classes that it can teach."""

    @property
    @abstractmethod
    def checksums(self) -> Sequence[int]:
        """Per image, a checksum of its pixels and annotations."""

    @cached_property
    def positions(self) -> list[tuple[int, int]]:
        """Per image, its member and its position there."""
        return [(m, i) for m, samples in enumerate(self.samples) for i in range(len(samples))]

    @cached_property
    def names(self) -> list[str]:
        """Per image, its file name without folder or suffix."""
        paths = [sample["img_path"] for samples in self.samples for sample in samples]
        return [os.path.splitext(os.path.basename(path))[0] for path in paths]
