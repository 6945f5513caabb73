"""Images with clicks, lines or tags."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from mmcil.data.folder.contents import Contents, Sample
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.naming import folder_split
from mmcil.data.formats.clicks import read_click_file
from mmcil.data.formats.tags import read_tag_table
from mmcil.data.images import inspect_image
from mmcil.data.index import inspected, noting
from mmcil.errors import InputError
from mmcil.scenario import ClassList
from mmcil.scenario.classes import is_background

Mark = tuple[Any, Sequence[Sequence[int]], str]
"""A class name or id, its ``[x, y]`` points (one for a click, none for a tag), and its source."""


def _class_names(folder: UserFolder, marks: Iterable[Mark], used: Sequence[str]) -> list[str]:
    """Return the class names. A numeric label indexes the class list, with background at 0."""
    ids = {label: source for label, _, source in marks if type(label) is int}
    listed = folder.class_files.by_position() if ids else folder.class_files.by_name()
    if listed.names and is_background(listed.names[0]):
        return listed.names
    if ids and (0 in ids or len(listed.names) not in ids):
        raise InputError(
            f"{ids[min(ids)]} gives a class as the number {min(ids)}, but "
            f"{listed.source or 'classes.txt'} does not start with background, so the numbers "
            "could count from 0 or from 1. Write names, or list background first, as 0."
        )
    return folder.class_names(used)


def marked_contents(
    folder: UserFolder,
    found: Mapping[str, tuple[Sequence[Mark], str]],
    form: str,
    declared: Sequence[str] = (),
) -> Contents:
    """Check images and build their ``Contents``. ``found`` has each image's marks and split."""
    every = [mark for marks, _ in found.values() for mark in marks]
    used = declared or sorted({label for label, *_ in every if isinstance(label, str)})
    names = _class_names(folder, every, used)
    classes, samples, outside = ClassList(dict(enumerate(names))), [], []

    def class_id(label: Any, source: str) -> int:
        stands_in = isinstance(label, str) and classes.get(label) is None and is_background(label)
        return 0 if stands_in else classes.find(label, source)

    rows = inspected(inspect_image, [[folder.path(name)] for name in found], folder.faults)
    for (name, (marks, split)), row in zip(found.items(), rows, strict=True):
        with noting(folder.faults):
            named = [(class_id(label, source), points) for label, points, source in marks]
            if row:
                width, height, _, checksum = row
                named = named if any(points for _, points in named) else sorted(set(named))
                path = folder.path(name)
                sample: Sample = dict(img_path=path, width=width, height=height, split=split)
                sample["checksum"] = zlib.crc32(repr(named).encode(), checksum)
                sample["counts"] = dict(Counter(c for c, _ in named))
                samples.append(dict(sample, marks=[mark for mark in named if mark[1]]))
                clicks = (points[0] for _, points in named if len(points) == 1)
                outside += [name for x, y in clicks if not (0 <= x < width and 0 <= y < height)]
    folder.note("clicks lie outside their image, and only show that the class is there", outside)
    kind = ("tags", "points", "scribbles")[min(max((len(p) for _, p, _ in every), default=0), 2)]
    return Contents(folder.root, form, kind, names, 0, samples)


def _with_splits(
    folder: UserFolder, marks: Mapping[str, list[Mark]], strays: list[str], lack: str
) -> dict[str, tuple[Sequence[Mark], str]]:
    splits = folder.splits("segmentation")
    bare = [name for name in splits if name not in marks]
    folder.report_strays(strays, bare)
    folder.leave_out(bare, lack)
    return {name: (marks[name], split) for name, split in splits.items() if name in marks}


def read_click_folder(folder: UserFolder, files: list[str]) -> Contents:
    marks: dict[str, list[Mark]] = defaultdict(list)
    strays = []
    for file in files:
        clicks, fractional = read_click_file(path := folder.take(file))
        if fractional:
            folder.notes.append(f"{fractional} clicks lie between pixels, and are rounded down.")
        for given, own in clicks.items():
            if not (image := folder.finder.find(given, file, folder_split(file))):
                strays.append(f"{given} in {path}")
            elif own:
                marks[image] += [(c, [[x, y]], f"A click on {given} in {path}") for x, y, c in own]
    found = _with_splits(folder, marks, strays, "have no click")
    return marked_contents(folder, found, "a click file")


def read_tag_folder(folder: UserFolder, files: list[str]) -> Contents:
    classes = ClassList(dict(enumerate(folder.class_files.by_name().names)))
    marks: dict[str, list[Mark]] = defaultdict(list)
    strays, columns = [], []
    for file in files:
        find = partial(folder.finder.find, source=file, split=folder_split(file))
        table = read_tag_table(path := folder.take(file), find, classes)
        if not table.tags:
            raise InputError(f"{path} names none of the images. Start each line with one.")
        if not classes.names and not table.columns:
            raise InputError(f"{folder.root} has {file} but no classes.txt. Add one.")
        for image, tags in table.tags.items():
            marks[image] += [(tag, (), source) for tag, source in tags]
        strays += table.strays
        columns += [name for name in table.columns if not is_background(name)]
        folder.note("lines above the first image's are left out", table.titles)
    found = _with_splits(folder, marks, strays, "are in no table of tags")
    return marked_contents(folder, found, "a table of tags", columns)
