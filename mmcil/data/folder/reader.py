"""Reads a folder. Every file in it is used, or is named in a note, or is a fault."""

from pathlib import Path

from mmcil.data.folder.agreement import disagreement
from mmcil.data.folder.contents import UNITS, Contents
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.naming import MASKS, SCRIBBLES
from mmcil.data.folder.readers.class_folders import has_class_folders, read_class_folders
from mmcil.data.folder.readers.masks import read_masks
from mmcil.data.folder.readers.unsupported import describe_rare
from mmcil.data.folder.recognition import Reading, readings
from mmcil.data.formats.objects import missing_masks
from mmcil.data.index import raise_faults
from mmcil.errors import InputError, check_choice

NEEDS = (None, "masks", "boxes", "object_masks")


def _label_richness(contents: Contents) -> tuple[int, ...]:
    outlines = sum("mask" in x for sample in contents.samples for x in sample.get("instances", ()))
    labelled = sum(bool(sample["counts"]) for sample in contents.samples)
    return -[*UNITS].index(contents.kind), labelled, outlines


def _read_richest(folder: UserFolder, found: list[Reading]) -> Contents:
    """Read every format, and return the one with the richest labels. Conflicts are faults."""
    read, start = [], len(folder.notes)
    for reading in found:
        contents = reading.read()
        contents.notes[:0], folder.notes[start:] = folder.notes[start:], []
        folder.faults += contents.faults
        read.append((contents, reading.example))
    chosen, source = max(read, key=lambda pair: _label_richness(pair[0])) if read[1:] else read[0]
    for other, example in (pair for pair in read if pair[0] is not chosen):
        both = f"{chosen.format}, such as {source}, and {other.format}, such as {example}"
        if image := disagreement(chosen, other):
            folder.faults.append(f"The folder holds {both}. They differ for {image}. Remove one.")
        else:
            chosen.notes.append(f"The folder holds {both}. They agree, and the first is read.")
    return chosen


def _read(folder: UserFolder, wants_objects: bool) -> Contents:
    """Choose a reader. If there are both masks and objects, ``wants_objects`` decides."""
    kinds = [kind for kind in (MASKS, SCRIBBLES) if folder.maps[kind]]
    paired = [kind for kind in kinds if folder.paired(folder.maps[kind])[0]]
    if paired and not wants_objects:
        return read_masks(folder, paired[0])
    if found := list(readings(folder)):
        return _read_richest(folder, found)
    if kinds:
        return read_masks(folder, kinds[0])
    if folder.faults:
        return Contents(folder.root, "unreadable files", "objects", ["background"], 0, [])
    if rare := describe_rare(folder):
        raise InputError(rare)
    if has_class_folders(folder):
        return read_class_folders(folder)
    advice = (
        f"{folder.root} holds images but no labels in a known format. Add masks/ and classes.txt, "
        "COCO, LabelMe or Label Studio JSON, VOC or CVAT XML, YOLO text, clicks.json, scribbles/ "
        "or tags.csv. A file that labels one image must have that image's name."
    )
    raise InputError("\n".join([advice, *folder.describe_unread()]))


def read_folder(folder: str | Path, need: str | None = None, strict: bool = True) -> Contents:
    """Read and check every image and label.

    Args:
        folder: The data set's folder.
        need: What will be trained: ``masks``, ``boxes`` or ``object_masks``.
        strict: Raise the faults. Otherwise they are returned, with the images that have none.
    """
    check_choice("--need", need, NEEDS)
    files = UserFolder(Path(folder).expanduser().absolute())
    wants_objects = need in ("boxes", "object_masks")
    contents = _read(files, wants_objects)
    faults = contents.faults = [*dict.fromkeys([*files.faults, *contents.faults])]
    contents.notes = [*files.notes, *contents.notes, *files.describe_unread()]
    if wants_objects and contents.kind != "objects":
        faults.append(f"{files.root} holds {contents.kind}, but a detector learns from boxes.")
    bare = missing_masks(x for sample in contents.samples for x in sample.get("instances", ()))
    if need in ("masks", "object_masks"):
        faults += bare
    elif bare and len(bare) < sum(len(sample["instances"]) for sample in contents.samples):
        contents.notes.append(f"{len(bare)} objects can only train boxes: {bare[0]}")
    if not faults and not contents.image_counts(contents.samples):
        faults.append(f"{files.root} labels no class in any image.")
    if strict:
        raise_faults(faults, f"Correct these. `mmcil check {folder}` lists them all.")
    return contents
