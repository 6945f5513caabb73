"""Reads Label Studio's full JSON export, in which coordinates are percentages."""

import io
from typing import Any
from urllib.parse import unquote

import numpy as np
from pycocotools import mask as rle

from mmcil.data.file_names import IMAGE_SUFFIXES
from mmcil.data.formats.canvas import Canvas, corners, ellipse, shape, turned
from mmcil.data.formats.objects import Annotation, whole_number
from mmcil.data.formats.run_lengths import encode
from mmcil.data.images import check_pixels
from mmcil.data.text_files import expecting
from mmcil.errors import InputError

SHAPES = ("rectangle", "polygon", "ellipse", "keypoint", "brush")


def is_label_studio(content: Any) -> bool:
    """Return whether a JSON file is a list of Label Studio's tasks."""
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and {"data", "annotations"} <= first.keys()


def _brush(packed: list[int], width: int, height: int) -> np.ndarray:
    """Unpack a brush's RGBA bytes, and return where they are opaque.

    The bits give the number of bytes, their width, and four widths for lengths. Then each block
    says whether it repeats one byte, which of those widths it uses, its length, and its bytes.
    """
    bits = io.StringIO("".join(f"{byte:08b}" for byte in packed))

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    if (total := take(32)) != 4 * width * height:
        raise ValueError(f"its run-length counts do not add up to its {width}x{height} pixels")
    word, widths = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, start = np.zeros(total, np.uint8), 0
    while start < total:
        repeats, length = take(1), take(widths[take(2)]) + 1
        block = take(word) if repeats else [take(word) for _ in range(length)]
        values[start : start + length] = block
        start += length
    return values.reshape(height, width, 4)[..., 3] > 127


def _draw(canvas: Canvas, kind: str, name: str, value: dict[str, Any], source: str) -> None:
    scale, degrees = np.divide(canvas.size, 100), value.get("rotation") or 0
    if kind == "brush":
        check_pixels(source, canvas.size[0] * canvas.size[1])
        mask = encode(_brush(value["rle"], *canvas.size))
        left, top, width, height = rle.toBbox(mask).tolist()
        canvas.add(Annotation(source, name, (left, top, left + width, top + height), mask=mask))
    elif kind == "polygon":
        canvas.add(shape(source, name, scale * value["points"], True))
    else:
        start = (scale * (value["x"], value["y"])).tolist()
        if kind == "keypoint":
            canvas.mark(name, [start])
        elif kind == "ellipse":
            radii = (scale * (value["radiusX"], value["radiusY"])).tolist()
            canvas.add(shape(source, name, ellipse(start, radii, degrees), True))
        else:
            box = [*start, *(start + scale * (value["width"], value["height"]))]
            canvas.add(shape(source, name, turned(corners(box), degrees, start), False))


def _add_results(canvas: Canvas, results: list[dict[str, Any]]) -> None:
    # With a separate Labels control, a region's class is a result of its own under the same id.
    apart = {x.get("id"): x["value"]["labels"] for x in results if x["type"] == "labels"}
    for number, result in enumerate(results, 1):
        kind, source = result["type"].removesuffix("labels"), f"Region {number} of {canvas.source}"
        if kind in SHAPES:
            if result.get("image_rotation"):
                raise InputError(f"{source} was drawn on a turned view. Export COCO instead.")
            width, height = result["original_width"], result["original_height"]
            canvas.size = whole_number(width), whole_number(height)
            names = result["value"].get(f"{kind}labels") or apart.get(result.get("id"), ())
            if len(names) != 1:
                raise InputError(f"{source} has {len(names)} labels. Give it one.")
            _draw(canvas, kind, str(names[0]), result["value"], source)
        elif kind == "choices" and "original_width" not in result:
            canvas.tags += map(str, result["value"]["choices"])
        elif kind:
            canvas.unused.append((f"results of the kind {kind}", source))


def _image_name(task: dict[str, Any]) -> str:
    """Return a task's image path, without ``/data/local-files/?d=`` or a signed link's query."""
    links = (unquote(str(value)).split("?d=")[-1].split("?")[0] for value in task["data"].values())
    if not (images := [link for link in links if link.lower().endswith(IMAGE_SUFFIXES)]):
        raise ValueError("its data names no image")
    return images[0]


def read_label_studio(tasks: list[Any], path: str) -> list[Canvas]:
    """Return the tasks that someone has finished."""
    canvases = []
    for number, task in enumerate(tasks, 1):
        with expecting(source := f"task {number} in {path}", "a Label Studio task"):
            done = [own for own in task["annotations"] if not own.get("was_cancelled")]
            done = [own for own in done if own.get("ground_truth")] or done
            if len({repr([x.get("value") for x in own["result"]]) for own in done}) > 1:
                raise InputError(
                    f"There are {len(done)} different annotations of {source}. Delete all but "
                    "one, or mark one as the ground truth."
                )
            if done:
                canvases.append(Canvas(_image_name(task), source))
                _add_results(canvases[-1], done[0]["result"])
    return canvases
