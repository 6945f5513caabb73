"""Assigns images to splits, from image lists, YOLO's YAML file or folder names."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from mmcil.data.folder.finder import ImageFinder
from mmcil.data.folder.layout import Layout
from mmcil.data.folder.naming import folder_name, pairing_key, parts
from mmcil.data.image_lists import paired_image, read_entries
from mmcil.data.index import noting
from mmcil.errors import InputError

ORDER = ("train", "test", "val")
"""An image that several splits list belongs to the last."""
LIST_FOLDERS = ("imagesets", "splits", "split", "lists", "list", "sets")
VOC_TASKS = {"main", "segmentation", "layout", "action", "sbd"}

Members = dict[str, set[str]]
"""The images of each split."""


def list_split(name: str) -> str | None:
    """Return the split that a text file's name stands for, as ``train_list.txt`` does."""
    stem = parts(name)[-1].removesuffix(".txt")
    return "trainval" if stem == "trainval" else folder_name(stem).split


class Splits:
    """Reads a folder's splits, and adds any faults and notes to ``layout``.

    Args:
        layout: The folder.
        task: Where in VOC's ``ImageSets`` the lists for this kind of label are.
        finder: Returns the image finder, which is built only if there are lists.
    """

    def __init__(self, layout: Layout, task: str, finder: Callable[[], ImageFinder]) -> None:
        self.layout, self.finder, self.task = layout, finder, task

    def _listed(self, name: str, split: str) -> set[str]:
        found, path = set(), self.layout.take(name)
        for entry in read_entries(path):
            with noting(self.layout.faults):
                if not (image := self.finder().find(paired_image(entry) or entry, name, split)):
                    raise InputError(f"{path} lists {entry}, which is missing.")
                found.add(image)
        return found

    def _list_files(self) -> Iterator[tuple[str, str, str]]:
        """Yield each list, its split, and the folder that it describes."""
        texts = [name for name in self.layout.ending(".txt") if list_split(name)]
        # A YOLO label of an image called train.jpg is no list.
        keys = set(map(pairing_key, self.layout.images)) if texts else set()
        for name in texts:
            folders = parts(name)[:-1]
            base = list(takewhile(lambda folder: folder not in LIST_FOLDERS, folders))
            other_task = VOC_TASKS.intersection(folders[len(base) :]) - {self.task}
            if pairing_key(name) not in keys and not other_task:
                yield name, list_split(name) or "", "/".join(base)

    def _from_lists(self) -> Members:
        files = list(self._list_files())
        plain = {base for _, split, base in files if split == "train"}
        seen: dict[tuple[str, str], tuple[str, set[str]]] = {}
        members: Members = defaultdict(set)
        for name, split, base in files:
            if split != "trainval" or base not in plain:
                own = self._listed(name, split.replace("trainval", "train"))
                first, theirs = seen.setdefault((split, base), (name, own))
                if theirs != own:
                    self.layout.faults.append(
                        f"{self.layout.path(first)} and {self.layout.path(name)} list different "
                        f"images for {split}. Remove one."
                    )
                members[split] |= own
        if "trainval" in members:
            members["train"] |= members.pop("trainval") - members.get("val", set())
        return members

    def _resolved(self, yaml_name: str, given: str, split: str) -> set[str]:
        """Return a YAML path's images. Data sets move, so leading folders may be dropped."""
        around = parts(yaml_name)[:-1]
        rest = [part for part in parts(given) if part not in ("", ".", "..")]
        lists = {"/".join(parts(name)): name for name in self.layout.ending(".txt")}
        for skipped in range(max(len(rest), 1)):
            for base in dict.fromkeys((tuple(around), ())):
                wanted = [*base, *rest[skipped:]]
                if listing := lists.get("/".join(wanted)):
                    return self._listed(listing, split)
                if own := {n for n in self.layout.images if parts(n)[: len(wanted)] == wanted}:
                    return own
        file = self.layout.path(yaml_name)
        message = f"{file} gives {given.lstrip('/')} for {split}, which is not here."
        if split == "train":
            raise InputError(f"{message} Correct the path.")
        self.layout.notes.append(message)
        return set()

    def _yaml_members(self, name: str, content: Mapping[str, Any]) -> Members:
        members: Members = defaultdict(set)
        for key, paths in content.items():
            if split := folder_name(key).split:
                for path in filter(None, paths if isinstance(paths, list) else [paths]):
                    given = f"{content.get('path', '')}/{path}"
                    members[split] |= self._resolved(name, given, split)
        return {split: own for split, own in members.items() if own}

    def _from_yaml(self, files: Mapping[str, Mapping[str, Any]]) -> Members:
        readings = {n: self._yaml_members(n, own) for n, own in files.items() if own.get("train")}
        first = next(iter(readings), "")
        for name in (name for name, own in readings.items() if own != readings[first]):
            raise InputError(f"{first} and {name} in {self.layout.root} give different splits.")
        return readings.get(first, {})

    def read(
        self, yaml_files: Mapping[str, Mapping[str, Any]], by_path: Callable[[str], str | None]
    ) -> dict[str, str]:
        """Return the split of each image to read. Without a train list, use ``by_path``."""
        layout, members = self.layout, self._from_yaml(yaml_files) or self._from_lists()
        found = {}
        if "train" not in members:
            found = {name: by_path(name) or "train" for name in layout.images}
        for split in ORDER[1:]:
            both = sorted(members.get(split, set()) & members.get("train", set()))
            if both and len(both) == len(members["train"]):
                layout.note(f"images are listed for train and {split}, and count as train", both)
                members[split] -= members["train"]
            else:
                layout.note(f"images are listed for train and {split}, and count as {split}", both)
        for split in ORDER:
            found.update(dict.fromkeys(members.get(split, ()), split))
        layout.leave_out([name for name in layout.images if name not in found], "are in no split")
        return dict(sorted(found.items()))
