"""Detects which annotation formats a folder holds."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from mmcil.data.folder.class_files import ROBOFLOW_TABLE
from mmcil.data.folder.contents import Contents
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.layout import sampled
from mmcil.data.folder.naming import parts
from mmcil.data.folder.readers import marks as mark_formats
from mmcil.data.folder.readers import objects as object_formats
from mmcil.data.formats.coco_json import is_coco
from mmcil.data.formats.cvat_xml import is_cvat
from mmcil.data.formats.label_studio import is_label_studio
from mmcil.data.formats.labelme import is_labelme
from mmcil.data.formats.voc_xml import is_voc
from mmcil.data.formats.yolo import is_yolo
from mmcil.data.index import noting
from mmcil.data.text_files import read_json, read_text, read_xml
from mmcil.errors import InputError

CLICK_FILES = ("clicks.json", "points.json")
TAG_FILES = ("tags.csv", "tags.tsv", "tags.txt", ROBOFLOW_TABLE)
_OTHER_COCO_TASKS = re.compile("captions|person_keypoints|panoptic|stuff|image_info|labels_")


class Reading(NamedTuple):
    """A detected format: an example file, and a function that reads all its files."""

    example: str
    read: Callable[[], Contents]


def _passes(test: Callable[[str], bool], path: str) -> bool:
    with suppress(InputError):
        return test(path)
    return False


def _per_image(
    folder: UserFolder, suffix: str, test: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Split the unread ``suffix`` files into per-image annotations and the rest."""
    files = [name for name in folder.ending(suffix) if name in folder.unread]
    by_image, others = folder.paired(files)
    own = [name for names in by_image.values() for name in names]
    # Most files may be empty, so a sample is only where the search starts.
    if not any(_passes(test, folder.path(name)) for name in (*sampled(own), *own)):
        # Keep damaged files that are named after an image, so that the reader reports them.
        own = [name for name in own if suffix != ".txt" and not _passes(_parses, folder.path(name))]
        if not own:
            return [], files
    strays = {name for name in others if _passes(test, folder.path(name))}
    return [*own, *sorted(strays)], [name for name in others if name not in strays]


def _parses(path: str) -> bool:
    """Parse an XML or JSON file. Raises ``InputError`` if the file is damaged."""
    return (read_xml if path.lower().endswith(".xml") else read_json)(path) is not None


def _parsed(folder: UserFolder, names: list[str], read: Callable[[str], Any]) -> dict[str, Any]:
    """Return the parsed COCO, Label Studio or CVAT files. One that fails to parse is a fault."""
    found = {}
    for name in (name for name in names if parts(name)[-1] not in CLICK_FILES):
        with noting(folder.faults):
            content = read(folder.path(name))
            cvat = read is read_xml and is_cvat(content)
            if cvat or is_coco(content) or is_label_studio(content):
                found[name] = content
    return found


def _coco_files(documents: dict[str, Any]) -> dict[str, Any]:
    """Return the COCO instance files, skipping captions and other tasks that lie beside them."""
    files = {name: content for name, content in documents.items() if is_coco(content)}
    instances = {n: c for n, c in files.items() if not _OTHER_COCO_TASKS.match(parts(n)[-1])}
    return instances or files


def readings(folder: UserFolder) -> Iterator[Reading]:
    """Yield each way to read the folder's text files, with the richest labels first."""

    def starts_like_labelme(path: str) -> bool:
        return '"shapes"' in read_text(path, "annotation") and is_labelme(read_json(path))

    labelme, others = _per_image(folder, ".json", starts_like_labelme)
    documents = _parsed(folder, others, read_json)
    voc, others = _per_image(folder, ".xml", lambda path: is_voc(read_xml(path)))
    studio = {name: content for name, content in documents.items() if is_label_studio(content)}
    formats: list[tuple[Any, Any]] = [
        (object_formats.read_labelme_folder, labelme),
        (object_formats.read_coco_folder, _coco_files(documents)),
        (object_formats.read_cvat_folder, _parsed(folder, others, read_xml)),
        (object_formats.read_label_studio_folder, studio),
        (object_formats.read_yolo_folder, _per_image(folder, ".txt", is_yolo)[0]),
        (object_formats.read_voc_folder, voc),
        (mark_formats.read_click_folder, folder.named(*CLICK_FILES)),
        (mark_formats.read_tag_folder, [n for n in folder.named(*TAG_FILES) if n in folder.unread]),
    ]
    for read, files in formats:
        if files:
            yield Reading(folder.path(next(iter(files))), partial(read, folder, files))
