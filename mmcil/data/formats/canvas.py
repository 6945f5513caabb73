"""The shapes drawn on an image in a labelling tool, where order and grouping matter."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mmcil.data.formats.objects import (
    IGNORE_NAME,
    MOST_OBJECTS,
    AnnotatedImage,
    Annotation,
    outlined,
)
from mmcil.errors import InputError
from mmcil.scenario.classes import is_background, plain_name

ELLIPSE_CORNERS = 64
Point = Sequence[float]


def turned(points: Sequence[Point] | np.ndarray, degrees: float, centre: Point) -> np.ndarray:
    """Rotate ``(N, 2)`` points around ``centre``, clockwise on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return (np.array(points, float) - centre) @ [[cos, sin], [-sin, cos]] + centre


def corners(box: Sequence[float]) -> list[Point]:
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def ellipse(centre: Point, radii: Point, degrees: float = 0) -> np.ndarray:
    """Return the corners of a polygon that is close to an ellipse."""
    angles = np.linspace(0, 2 * math.pi, ELLIPSE_CORNERS, endpoint=False)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii + centre
    return turned(points, degrees, centre) if degrees else points


def _joined(first: Annotation, part: Annotation) -> Annotation:
    box = [*map(min, first.box[:2], part.box[:2]), *map(max, first.box[2:], part.box[2:])]
    edits = [*first.edits, (part.mask, True)] if first.mask and part.mask else first.edits
    return first._replace(box=box, mask=first.mask or part.mask, edits=edits)


@dataclass
class Canvas:
    """One image's shapes. Those with the same class and group form one object, and a shape named
    background or ``__ignore__`` is cut out of those drawn before it.

    Attributes:
        image: The image's name, as the file gives it.
        source: Where this is written, for messages.
        size: The image's width and height, if the file states them.
        marks: Points and lines, each as a class name and ``[x, y]`` pairs.
        unused: Annotations that training cannot use, each as a kind and a source.
    """

    image: str
    source: str
    size: tuple[int, int] = (0, 0)
    split: str | None = None
    objects: list[Annotation] = field(default_factory=list)
    marks: list[tuple[str, list[list[int]]]] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    unused: list[tuple[str, str]] = field(default_factory=list)
    _groups: dict[Hashable, int] = field(default_factory=dict)

    def _cut(self, hole: Annotation) -> None:
        left, top, right, bottom = hole.box
        for position, found in enumerate(self.objects):
            x0, y0, x1, y1 = found.box
            if found.mask and x0 < right and left < x1 and y0 < bottom and top < y1:
                self.objects[position] = found._replace(edits=[*found.edits, (hole.mask, False)])

    def add(self, found: Annotation, group: Hashable = None) -> None:
        """Draw a shape over the earlier ones."""
        if len(self.objects) > MOST_OBJECTS:
            raise InputError(f"{self.source} has over {MOST_OBJECTS:,} objects. Cut it into tiles.")
        name = plain_name(found.name)
        if name == IGNORE_NAME or is_background(name, 1):
            outline = found.mask or [np.ravel(corners(found.box)).tolist()]
            self._cut(found._replace(mask=outline))
            self.objects += [found._replace(name=name, mask=outline)] * (name == IGNORE_NAME)
        elif (position := self._groups.get((name, group))) is not None:
            self.objects[position] = _joined(self.objects[position], found)
        else:
            if group is not None:
                self._groups[name, group] = len(self.objects)
            self.objects.append(found)

    def mark(self, name: str, points: Sequence[Point]) -> None:
        """Add a point, or a line through several."""
        self.marks.append((name, [[math.floor(x), math.floor(y)] for x, y in points]))

    def annotated(self, path: str) -> AnnotatedImage:
        """Return the objects as the annotations of the image at ``path``."""
        return AnnotatedImage(path, self.objects, self.source, self.size)


def shape(source: str, name: str, points: Sequence[Point] | np.ndarray, filled: bool) -> Annotation:
    """Return the object that ``points`` outline. It has a mask only if it is ``filled``."""
    xs, ys = np.array(points, float).T
    found = outlined(source, name, np.stack([xs, ys], 1).ravel().tolist())
    return found if filled and len(xs) > 2 else found._replace(mask=None)
