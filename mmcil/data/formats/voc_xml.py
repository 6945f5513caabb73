"""Reads Pascal VOC's XML annotations, however they were saved."""

import os
from typing import Any
from xml.etree.ElementTree import Element

from mmcil.data.file_names import IMAGE_SUFFIXES, Folder
from mmcil.data.formats.objects import AnnotatedImage, Annotation, whole_number
from mmcil.data.image_lists import read_names
from mmcil.data.index import noting, raise_faults
from mmcil.data.text_files import expecting, read_xml
from mmcil.errors import InputError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
UNUSED_PARTS = ("part", "polygon", "segment_polygons", "robndbox")


def is_voc(root: Element) -> bool:
    return root.tag == "annotation"


def _object(element: Element, source: str) -> Annotation:
    name, corners = element.findtext("name"), [element.findtext(f"bndbox/{c}") for c in CORNERS]
    if not name or not all(corners):
        raise InputError(f"{source} lacks its name or a corner of its bndbox.")
    if any(len(element.findall(part)) > 1 for part in ("name", "bndbox")):
        raise InputError(f"{source} has several names or boxes. Give each an object of its own.")
    box = [whole_number(corner) - 1 for corner in corners]  # VOC counts pixels from 1.
    return Annotation(source, name, box, bool(whole_number(element.findtext("difficult"))))


def read_annotation(image_path: str, path: str) -> AnnotatedImage:
    """Read one image's annotation file."""
    root = read_xml(path)
    with expecting(path, "a VOC annotation"):
        listed = list(enumerate(root.iterfind("object"), 1))
        if not listed and (not is_voc(root) or root.find(".//bndbox") is not None):
            raise ValueError("it has no object elements directly within an annotation element")
        objects = [_object(found, f"Object {number} in {path}") for number, found in listed]
        width, height = (whole_number(root.findtext(f"size/{s}")) for s in ("width", "height"))
    unused = [tag for tag in UNUSED_PARTS if root.find(f"object/{tag}") is not None]
    return AnnotatedImage(image_path, objects, path, (width, height), unused=unused)


def read_voc(dataset: Any) -> list[AnnotatedImage]:
    """Replace ``XMLDataset.load_data_list``, which silently drops objects of unknown classes."""
    root = dataset.sub_data_root or dataset.data_root or ""
    images = Folder(os.path.join(root, dataset.img_subdir), ".jpg", IMAGE_SUFFIXES)
    annotations = Folder(os.path.join(root, dataset.ann_subdir), ".xml")
    found = []
    faults: list[str] = []
    for stem in dict.fromkeys(map(images.listed, read_names(dataset.ann_file))):
        with noting(faults):
            found.append(read_annotation(images.find(stem), annotations.find(stem)))
    raise_faults(faults, "Correct these files, or take them out of the data set's list.")
    return found
