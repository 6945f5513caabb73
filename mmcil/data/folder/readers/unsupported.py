"""Recognises formats that mmcil does not read, to say which export to choose instead."""

from contextlib import suppress
from typing import Any

from mmcil.data.folder.layout import Layout, sampled
from mmcil.data.folder.naming import words
from mmcil.data.text_files import read_json, read_lines
from mmcil.errors import InputError

COCO = "Export it as COCO JSON."
JSON_FORMATS = [
    ({"items", "categories"}, "Datumaro's format", 'In CVAT or Datumaro, export "COCO 1.0".'),
    ({"projectType"}, "part of a Supervisely project", COCO),
    ({"objects", "size"}, "part of a Supervisely project", COCO),
    ({"objects", "imgHeight"}, "Cityscapes' polygons", "Add its labelIds masks."),
    ({"image", "annotation_id"}, "Label Studio's JSON-MIN", 'Export "JSON" instead.'),
    ({"image", "annotations"}, "Create ML's format", COCO),
    ({"_via_settings"}, "a VGG Image Annotator project", COCO),
    ({"filename", "regions"}, "VGG Image Annotator's format", COCO),
    ({"image_id", "score"}, "a list of COCO results", "Give a file with images and categories."),
]
"""Each entry has the keys that identify a file or its first record, a format name, and advice."""
SUFFIX_FORMATS = {
    (".tfrecord", ".record"): ("a TFRecord file", COCO),
    (".ndjson", ".jsonl"): ("a file of JSON lines", COCO),
    (".npy", ".npz", ".mat", ".nii", ".nii.gz", ".nrrd"): ("an array", "Save masks as PNG files."),
    (".xlsx", ".xls", ".ods"): ("a spreadsheet", "Save a table of tags as tags.csv, in UTF-8."),
    (".zip", ".tar", ".tar.gz", ".7z"): ("an archive", "Unpack it."),
}
BOX_COLUMNS = {"xmin", "xtl", "x1", "bbox", "xmax"}


def _json_format(content: Any) -> tuple[str, str] | None:
    records = [*content.values()] if isinstance(content, dict) else content
    first = records[:1] if isinstance(records, list) else []
    keys = [record.keys() for record in (content, *first) if isinstance(record, dict)]
    return next((own[1:] for own in JSON_FORMATS if any(own[0] <= k for k in keys)), None)


def _table_format(path: str) -> tuple[str, str]:
    first = "".join(read_lines(path, "table")[:1]).replace("_", "")
    if BOX_COLUMNS.intersection(words(first)):
        return "a table of boxes, as Open Images and TensorFlow have", COCO
    return "a table of unknown meaning", "If it holds tags, name it tags.csv. Else export COCO."


def describe_rare(layout: Layout) -> str | None:
    """Return a message on the first unread file in a known but unsupported format, if any."""
    for suffixes in ((".json",), (".csv", ".tsv"), *SUFFIX_FORMATS):
        names = [name for name in layout.ending(*suffixes) if name in layout.unread]
        for path in map(layout.path, sampled(names)):
            with suppress(InputError):
                found = SUFFIX_FORMATS.get(suffixes) or (
                    _json_format(read_json(path)) if ".json" in suffixes else _table_format(path)
                )
                if found:
                    return f"{path} is {found[0]}, which mmcil does not read. {found[1]}"
    return None
