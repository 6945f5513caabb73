"""Images that are tagged by the folder that they lie in."""

import os
from collections import defaultdict
from typing import Any

from mmcil.data.folder.contents import Contents
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.naming import PHOTOS, folder_name, folder_split, pairing_key, parts
from mmcil.data.folder.readers.marks import marked_contents
from mmcil.data.images import inspect_image
from mmcil.data.index import inspected
from mmcil.errors import InputError
from mmcil.scenario.classes import is_background


def _class_depth(folder: UserFolder) -> int | None:
    """Return the depth of the folders that name classes.

    A level names splits only if all its folders do, since ``train`` is also a class.
    """
    paths = {tuple(parts(name)[:-1]) for name in folder.images}
    if len(set(map(len, paths))) > 1:
        return None
    levels = [set(level) for level in zip(*paths, strict=True)]
    splits = [i for i, own in enumerate(levels) if all(folder_name(f).split for f in own)]
    classes = [i for i, own in enumerate(levels) if len(own) > 1 and i not in splits]
    if len(classes) != 1 or any(folder_name(f).role == PHOTOS for f in levels[classes[0]]):
        return None
    return classes[0]


def has_class_folders(folder: UserFolder) -> bool:
    """Return whether the images lie in folders of classes, and no file labels them otherwise."""
    keys = set(map(pairing_key, folder.images))
    return _class_depth(folder) is not None and keys.isdisjoint(map(pairing_key, folder.unread))


def _refuse_masks(folder: UserFolder, by_class: dict[str, list[str]]) -> None:
    stems = {c: {os.path.splitext(parts(n)[-1])[0] for n in own} for c, own in by_class.items()}
    flat = [tag for tag, names in by_class.items() if folder.look_like_masks(names)]
    for tag in flat:
        others = [other for other in by_class if other != tag]
        if len(flat) < len(by_class) or any(stems[tag] == stems[other] for other in others):
            raise InputError(
                f"The pictures in {tag}/ of {folder.root} look like masks, and not like photos of "
                "a class. Put masks in masks/, under their images' names, and add classes.txt."
            )


def read_class_folders(folder: UserFolder) -> Contents:
    """Read one folder per class. Copies of one image in several folders are one image."""
    depth = _class_depth(folder) or 0

    def split_around(name: str) -> str | None:
        return folder_split("/".join(part for i, part in enumerate(parts(name)) if i != depth))

    by_class, splits = defaultdict(list), folder.splits("segmentation", split_around)
    for name in splits:
        by_class[name.split("/")[depth]].append(name)
    _refuse_masks(folder, by_class)
    rows = inspected(inspect_image, [[folder.path(name)] for name in splits], folder.faults)
    found: dict[str, Any] = {}
    originals: dict[Any, str] = {}
    for (name, split), row in zip(splits.items(), rows, strict=True):
        tag = name.split("/")[depth]
        if row:
            marks, _ = found.setdefault(originals.setdefault(tuple(row), name), ([], split))
            marks.append(("background" if is_background(tag) else tag, (), folder.path(name)))
    copies = [name for name, row in zip(splits, rows, strict=True) if row and name not in found]
    folder.note("images are copies, and add their tag to the first", copies)
    return marked_contents(folder, found, "one folder per class")
