"""Reads LabelMe's JSON annotations."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from mmcil.data.formats.canvas import Canvas, ellipse, shape
from mmcil.data.formats.objects import Annotation, whole_number
from mmcil.data.formats.run_lengths import encode_patch
from mmcil.data.images import check_pixels
from mmcil.data.text_files import expecting, read_json
from mmcil.errors import InputError

LINES = ("line", "linestrip")
BOXES = ("rectangle", "rotation", "oriented_rectangle")
IGNORING_FLAGS = ("difficult", "iscrowd", "crowd")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def _object(drawn: dict[str, Any], kind: str, source: str, size: tuple[int, int]) -> Annotation:
    name, points = str(drawn["label"]), drawn["points"]
    if kind == "circle":
        return shape(source, name, ellipse(points[0], [math.dist(*points)] * 2), True)
    if kind not in ("polygon", "mask", *BOXES):
        raise ValueError(f"its shape_type {kind!r} is unknown")
    found = shape(source, name, points, kind == "polygon")
    if kind != "mask":
        return found
    with Image.open(io.BytesIO(base64.b64decode(drawn["mask"]))) as patch:
        check_pixels(source, max(math.prod(size), math.prod(patch.size)))
        pixels = np.asarray(patch.convert("L"))
    left, top = map(int, found.box[:2])
    return found._replace(mask=encode_patch(pixels, left, top, *size[::-1]))


def _draw(canvas: Canvas, drawn: dict[str, Any], source: str) -> None:
    kind = drawn.get("shape_type") or "polygon"
    if drawn["label"] is None or not str(drawn["label"]).strip():
        raise InputError(f"{source} has no label. Give it a class, or delete it.")
    flags = {name for name, on in (drawn.get("flags") or {}).items() if on}
    canvas.unused += [("shapes' flags", source)] * bool(flags.difference(IGNORING_FLAGS))
    if kind in LINES:
        canvas.mark(str(drawn["label"]), drawn["points"])
    elif kind in ("point", "points"):
        for point in drawn["points"]:
            canvas.mark(str(drawn["label"]), [point])
    else:
        ignored = bool(drawn.get("difficult") or flags.intersection(IGNORING_FLAGS))
        found = _object(drawn, kind, source, canvas.size)._replace(ignored=ignored)
        canvas.add(found, drawn.get("group_id"))


def read_labelme(path: str) -> Canvas:
    """Read one image's file. Rectangles give boxes without masks, and image flags give tags."""
    content = read_json(path)
    with expecting(path, "a LabelMe annotation"):
        size = whole_number(content.get("imageWidth")), whole_number(content.get("imageHeight"))
        canvas = Canvas(str(content.get("imagePath") or ""), path, size)
        canvas.tags = [name for name, on in (content.get("flags") or {}).items() if on]
        for number, drawn in enumerate(content["shapes"], 1):
            with expecting(source := f"Shape {number} in {path}", "a LabelMe shape"):
                _draw(canvas, drawn, source)
    return canvas
