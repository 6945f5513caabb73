"""Reads YOLO's text annotations: a class index, then a box or a polygon, in shares of the image."""

import re
from collections.abc import Sequence

from mmcil.data.formats.objects import AnnotatedImage, Annotation, outlined
from mmcil.data.index import noting
from mmcil.data.text_files import read_lines
from mmcil.errors import InputError

# Exporters round, and let boxes stray a little.
FARTHEST = 1.5
POSE_ADVICE = "If these are keypoints, give their kpt_shape in data.yaml."
_LINE = re.compile(r"\s*\d[\d.]*(\s+[-+\d.,eE]+){4,}\s*")


def is_yolo(path: str) -> bool:
    """Return whether any line of a text file has YOLO's form."""
    return any(map(_LINE.fullmatch, read_lines(path, "annotation")))


def _object(line: str, names: Sequence[str], keypoint_values: int, source: str) -> Annotation:
    try:
        index, *values = map(float, line.split())
    except ValueError:
        raise InputError(f"{source} holds something other than numbers, as 0 0.5 is.") from None
    if index not in range(len(names)):
        raise InputError(f"{source} has the unlisted class id {index:g}.")
    if keypoint_values and len(values) not in (4, 4 + keypoint_values):
        raise InputError(f"{source} is not a box with the keypoints that kpt_shape gives.")
    values = values[:4] if keypoint_values else values
    if not all(abs(value) <= FARTHEST for value in values):
        advice = f" {POSE_ADVICE}" * (len(values) > 4)
        raise InputError(f"{source} has coordinates beyond 1. Divide by the image's size.{advice}")
    if len(values) >= 6 and len(values) % 2 == 0:
        return outlined(source, names[int(index)], values)
    if len(values) != 4:
        raise InputError(f"{source} is neither a box of 4 numbers nor a polygon of 6 or more.")
    x, y, width, height = values
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return Annotation(source, names[int(index)], box)


def _is_like_pose(values: Sequence[float]) -> bool:
    """Return whether the first four values, read as a box, hold all points after the second."""
    # The second point is then the box's width and height, and must lie outside the box.
    x, y, width, height = values[:4]
    second, *later = (
        (abs(px - x) <= width / 2 and abs(py - y) <= height / 2) or px == py == 0
        for px, py in zip(values[2::2], values[3::2], strict=True)
    )
    return all(later) and not second


def check_not_poses(images: Sequence[AnnotatedImage]) -> None:
    """Refuse pose labels, whose box and keypoints would otherwise be read as a polygon."""
    outlines = [found for image in images for found in image.objects if found.mask]
    if len({len(found.mask[0]) for found in outlines}) == 1:
        poses = [found for found in outlines if _is_like_pose(found.mask[0])]
        if 2 * len(poses) > len(outlines):
            raise InputError(
                f"{poses[0].source} and most others look like a box with keypoints, and not like "
                f"a polygon. {POSE_ADVICE}"
            )


def read_yolo(
    image_path: str, path: str | None, names: Sequence[str], keypoint_values: int, faults: list[str]
) -> AnnotatedImage:
    """Read one image's file. By the format's convention, an image without one shows nothing."""
    objects = []
    for number, line in enumerate(read_lines(path, "annotation") if path else [], 1):
        if line.strip():
            with noting(faults):
                objects.append(_object(line, names, keypoint_values, f"Line {number} of {path}"))
    return AnnotatedImage(image_path, objects, path or "", relative=True)
