"""Class colours, and photos with their labels drawn over them."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from mmcil.data.images import decoded, present_values, reading
from mmcil.labels import IGNORED

Palette = Sequence[Sequence[int]]
Box = tuple[Sequence[float], int, str]
"""A box's corners, its label and its caption."""

IGNORED_COLOUR = 224
LEGEND_LINE = 18
GOLDEN_ANGLE = 0.381966


def filled_palette(given: Sequence[Any], has_background: bool) -> list[list[int]]:
    """Keep the given colours, and replace each None with one that differs from its neighbours."""

    def made(label: int) -> list[int]:
        rgb = colorsys.hsv_to_rgb(label * GOLDEN_ANGLE % 1, 0.85, (1, 0.8, 0.55)[label // 4 % 3])
        return [0, 0, 0] if has_background and not label else [round(255 * v) for v in rgb]

    return [made(i) if c is None else [int(v) for v in c] for i, c in enumerate(given)]


def label_image(labels: np.ndarray, palette: Palette) -> Image.Image:
    """Return ``(H, W)`` labels as a palette image. Ignored pixels are light grey."""
    colours = np.full((256, 3), IGNORED_COLOUR, np.uint8)
    colours[: len(palette)] = palette
    image = Image.fromarray(labels.astype(np.uint8, copy=False))
    image.putpalette(colours.tobytes())
    return image


def open_photo(path: str, longest: int) -> Image.Image:
    """Read an image as training sees it, shrunk to at most ``longest`` pixels a side."""
    with reading(path, "image") as content:
        photo = Image.fromarray(cv2.cvtColor(decoded(content, path), cv2.COLOR_BGR2RGB))
    photo.thumbnail((longest, longest))
    return photo


def _with_legend(picture: Image.Image, entries: Mapping[str, Sequence[int]]) -> Image.Image:
    measure, places, x, y = ImageDraw.Draw(picture), [], 4, picture.height + 4
    for name in entries:
        width = LEGEND_LINE + round(measure.textlength(name)) + 10
        x, y = (4, y + LEGEND_LINE) if x > 4 and x + width > picture.width else (x, y)
        places.append((x, y))
        x += width
    sheet = Image.new("RGB", (picture.width, y + LEGEND_LINE), "white")
    sheet.paste(picture)
    draw = ImageDraw.Draw(sheet)
    for (x, y), (name, colour) in zip(places, entries.items(), strict=True):
        draw.rectangle((x, y, x + 11, y + 11), tuple(colour))
        draw.text((x + 15, y), name, "black")
    return sheet


def overlay(
    photo: Image.Image,
    names: Sequence[str],
    palette: Palette,
    labels: np.ndarray | None = None,
    boxes: Iterable[Box] = (),
    clear: int | None = None,
    listed: Iterable[int] = (),
) -> Image.Image:
    """Tint a photo by its labels, draw boxes, and add a legend.

    Args:
        photo: An RGB image.
        names: The classes.
        palette: Their colours.
        labels: An ``(H, W)`` label map, which is resized to the photo.
        boxes: Boxes whose corners are fractions of the photo's width and height.
        clear: A label to leave untinted.
        listed: Further labels for the legend.
    """
    picture, shown = photo.copy(), set(listed)
    if labels is not None:
        small = cv2.resize(labels, photo.size, interpolation=cv2.INTER_NEAREST_EXACT)
        tints = label_image(small, palette)
        opacity = np.full(256, 140, np.uint8)
        opacity[[IGNORED, IGNORED if clear is None else clear]] = 0
        picture.paste(tints.convert("RGB"), mask=Image.fromarray(cv2.LUT(small, opacity)))
        shown |= {label for label in present_values(small) if opacity[label]}
    draw = ImageDraw.Draw(picture)
    for corners, label, caption in boxes:
        scaled = [value * side for value, side in zip(corners, photo.size * 2, strict=True)]
        draw.rectangle(scaled, outline=tuple(palette[label]), width=2)
        if caption:
            draw.text((scaled[0] + 3, scaled[1] + 2), caption, stroke_width=1, stroke_fill="black")
        shown.add(label)
    return _with_legend(picture, {" ".join(names[c].split()): palette[c] for c in sorted(shown)})
