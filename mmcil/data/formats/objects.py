"""Annotated objects as the readers find them, and the checks that all formats share."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pycocotools import mask as rle

from mmcil.data.formats.run_lengths import as_text, encoded_mask, without
from mmcil.data.images import ImageFacts, inspect_image
from mmcil.data.index import inspected, some_of
from mmcil.errors import suggest
from mmcil.scenario import ClassList

MOST_OBJECTS = 10_000
"""The most objects that one image may have."""
IGNORE_NAME = "__ignore__"
"""LabelMe's name for a region of which nothing is known."""
NO_AREA, REPEATED = "objects have no area, and are left out", "objects repeat another exactly"


class Annotation(NamedTuple):
    """One object.

    Attributes:
        source: Where it is written, for messages.
        box: ``(left, top, right, bottom)``, counted from 0.
        ignored: Whether it is difficult or a crowd.
        mask: COCO polygons or a run-length encoding.
        edits: Further masks to apply in order, each with True to add it or False to cut it out.
    """

    source: str
    name: str
    box: Sequence[float]
    ignored: bool = False
    mask: Any = None
    edits: Sequence[tuple[Any, bool]] = ()


class AnnotatedImage(NamedTuple):
    """An image's path and objects.

    Attributes:
        size: The width and height that ``source`` states, if any.
        relative: Whether coordinates are shares of the image's sides.
        unused: The kinds of further shape that its objects have, and that are not read.
    """

    path: str
    objects: Sequence[Annotation]
    source: str = ""
    size: tuple[int, int] = (0, 0)
    relative: bool = False
    unused: Sequence[str] = ()


class CheckedObjects(NamedTuple):
    """mmdet data infos whose labels are class ids, and what was wrong or left out."""

    infos: list[dict[str, Any]]
    faults: list[str]
    notes: list[str]


def whole_number(value: Any) -> int:
    """Parse a size or flag that may be stored as text. An empty value gives 0."""
    return int(float((value.strip() if isinstance(value, str) else value) or 0))


def outlined(source: str, name: str, coordinates: Sequence[float]) -> Annotation:
    """Return the object inside a polygon of alternating x and y."""
    xs, ys = coordinates[::2], coordinates[1::2]
    return Annotation(source, name, (min(xs), min(ys), max(xs), max(ys)), mask=[list(coordinates)])


def _mask_fault(mask: Any, source: str, image: ImageFacts) -> str | None:
    if isinstance(mask, dict):
        return image.misfit(f"The mask of {source}", *mask["size"][::-1])
    # pycocotools walks each edge pixel by pixel, however far it strays.
    reach = 10 * max(image.width, image.height)
    if not all(isinstance(v, (int, float)) and abs(v) <= reach for p in mask or () for v in p):
        return f"{source} has a polygon whose corners are not numbers near its image."
    return None


def _fault(found: Annotation, image: ImageFacts, classes: ClassList) -> str | None:
    left, top, right, bottom = found.box
    if found.name != IGNORE_NAME and classes.get(found.name) is None:
        advice = suggest(found.name, classes.names.values())
        return f"{found.source} has the unknown class {found.name!r}. {advice}"
    for mask in (found.mask, *(mask for mask, _ in found.edits)):
        if fault := _mask_fault(mask, found.source, image):
            return fault
    if not (left <= right and top <= bottom):
        return f"{found.source} has a box that ends before it starts."
    if left > image.width or top > image.height or right < -1 or bottom < -1:
        return f"{found.source} has a box outside its {image.width}x{image.height} image."
    return None


def _in_pixels(found: Annotation, image: ImageFacts) -> Annotation:
    def scaled(values: Sequence[float]) -> list[float]:
        return [value * image[position % 2] for position, value in enumerate(values)]

    return found._replace(box=scaled(found.box), mask=found.mask and [*map(scaled, found.mask)])


def _edited_mask(found: Annotation, image: ImageFacts) -> Any:
    """Return the mask after its edits, or None if they leave nothing."""
    parts = [(found.mask, True), *found.edits]
    if all(added and isinstance(mask, list) for mask, added in parts):
        return [polygon for mask, _ in parts for polygon in mask]
    whole = encoded_mask(found.mask, image.height, image.width)
    for mask, added in found.edits:
        part = encoded_mask(mask, image.height, image.width)
        whole = rle.merge([whole, part]) if added else without(whole, part)
    return as_text(whole) if rle.area(whole) else None


def _data_info(
    image: AnnotatedImage,
    facts: ImageFacts,
    classes: ClassList,
    faults: list[str],
    remarks: dict[str, list[str]],
) -> dict[str, Any]:
    instances, unknown, seen = [], [], set()
    for found in image.objects:
        found = _in_pixels(found, facts) if image.relative else found
        if fault := _fault(found, facts, classes):
            faults.append(fault)
            continue
        sides = zip(found.box, (facts.width, facts.height) * 2, strict=True)
        box = [float(min(max(value, 0), side)) for value, side in sides]
        mask = _edited_mask(found, facts) if found.edits else found.mask
        if box[0] == box[2] or box[1] == box[3] or (found.edits and not mask):
            remarks[NO_AREA].append(found.source)
        elif found.name == IGNORE_NAME:
            unknown.append(mask)
        else:
            shape = {"mask": mask} if mask else {"without_mask": found.source}
            label, flag = classes.get(found.name), int(found.ignored)
            instances.append({"bbox": box, "bbox_label": label, "ignore_flag": flag, **shape})
            if (label, *box) in seen:
                remarks[REPEATED].append(found.source)
            seen.add((label, *box))
    described = [[v for k, v in x.items() if k != "without_mask"] for x in instances]
    return {
        "img_path": image.path,
        "width": facts.width,
        "height": facts.height,
        "instances": instances,
        "checksum": zlib.crc32(repr(described + unknown).encode(), facts.checksum),
        **({"ignored_regions": unknown} if unknown else {}),
    }


def check_objects(images: Sequence[AnnotatedImage], classes: ClassList) -> CheckedObjects:
    """Check images and objects. Boxes are clipped, and those of no area are left out."""
    infos = []
    faults: list[str] = []
    remarks: dict[str, list[str]] = defaultdict(list)
    rows = inspected(inspect_image, [[image.path] for image in images], faults)
    for image, row in zip(images, rows, strict=True):
        if row is None:
            continue
        facts = ImageFacts(*row)
        if all(image.size) and (fault := facts.misfit(f"The size in {image.source}", *image.size)):
            faults.append(fault)
        elif len(image.objects) > MOST_OBJECTS:
            faults.append(f"{image.path} has over {MOST_OBJECTS:,} objects. Cut it into tiles.")
        else:
            infos.append(_data_info(image, facts, classes, faults, remarks))
    return CheckedObjects(infos, faults, [some_of(*remark) for remark in remarks.items()])


def missing_masks(objects: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return a fault message for each instance that has a box but no mask."""
    return [f"{found['without_mask']} has no mask." for found in objects if "mask" not in found]
