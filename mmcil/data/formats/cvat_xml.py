"""Reads CVAT's own export, "CVAT for images 1.1"."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from mmcil.data.formats.canvas import Canvas, corners, ellipse, shape, turned
from mmcil.data.formats.objects import Annotation, whole_number
from mmcil.data.formats.run_lengths import encode_patch
from mmcil.data.images import check_pixels
from mmcil.data.text_files import expecting
from mmcil.errors import InputError


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(x.tag in ("image", "track") for x in root)


def _numbers(element: Element, *keys: str) -> list[float]:
    return [float(element.attrib[key]) for key in keys]


def _points(element: Element) -> list[list[float]]:
    return [[*map(float, pair.split(","))] for pair in element.attrib["points"].split(";")]


def _painted(element: Element, source: str, size: tuple[int, int]) -> Annotation:
    """Decode a CVAT mask, whose run lengths cover its box row by row, background first."""
    left, top, width, height = map(int, _numbers(element, "left", "top", "width", "height"))
    runs = [int(run) for run in element.attrib["rle"].split(",")]
    check_pixels(source, max(width * height, math.prod(size)))
    if min(runs) < 0 or sum(runs) != width * height:
        raise ValueError(f"its run-length counts do not add up to its {width}x{height} pixels")
    patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    mask = encode_patch(patch, left, top, *size[::-1])
    box = left, top, left + width, top + height
    return Annotation(source, element.attrib["label"], box, mask=mask)


def _draw(canvas: Canvas, element: Element, source: str) -> None:
    name, degrees = element.attrib["label"], float(element.get("rotation") or 0)
    group = whole_number(element.get("group_id")) or None
    canvas.unused += [("shapes' attributes", source)] * (element.find("attribute") is not None)
    if element.tag == "tag":
        canvas.tags.append(name)
    elif element.tag == "polyline":
        canvas.mark(name, _points(element))
    elif element.tag == "points":
        for point in _points(element):
            canvas.mark(name, [point])
    elif element.tag == "box":
        points = np.array(corners(_numbers(element, "xtl", "ytl", "xbr", "ybr")))
        points = turned(points, degrees, points.mean(0).tolist()) if degrees else points
        canvas.add(shape(source, name, points, False), group)
    elif element.tag == "polygon":
        canvas.add(shape(source, name, _points(element), True), group)
    elif element.tag == "ellipse":
        points = ellipse(_numbers(element, "cx", "cy"), _numbers(element, "rx", "ry"), degrees)
        canvas.add(shape(source, name, points, True), group)
    elif element.tag == "mask":
        canvas.add(_painted(element, source, canvas.size), group)
    else:
        canvas.unused.append((f"shapes of the kind {element.tag}", source))


def read_cvat(root: Element, path: str) -> tuple[list[Canvas], list[str]]:
    """Return a file's images and the classes that it declares."""
    if root.find("track") is not None:
        raise InputError(f'{path} is CVAT\'s format for video. Export "CVAT for images 1.1".')
    if strays := [x.tag for x in root if x.tag not in ("version", "meta", "image")]:
        raise InputError(f"{path} has a {strays[0]} element outside any image. Export it again.")
    canvases = []
    with expecting(path, "a CVAT annotation"):
        for image in root.iterfind("image"):
            name = image.attrib["name"]
            size = whole_number(image.get("width")), whole_number(image.get("height"))
            canvases.append(Canvas(name, f"{name} in {path}", size, image.get("subset")))
            layers = sorted(enumerate(image, 1), key=lambda x: whole_number(x[1].get("z_order")))
            for number, element in layers:
                with expecting(source := f"Shape {number} of {name} in {path}", "a CVAT shape"):
                    _draw(canvases[-1], element, source)
    labels = (x for x in root.iterfind("meta/*/labels/label") if x.find("parent") is None)
    return canvases, [label.findtext("name", "") for label in labels]
