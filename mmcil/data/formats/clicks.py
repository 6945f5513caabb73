"""Reads point labels: JSON as in the "What's the Point" paper, or one point map per image."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmcil.data.file_names import Folder
from mmcil.data.formats.masks import read_mask
from mmcil.data.images import ImageFacts, inspect_image, reading
from mmcil.data.index import inspected
from mmcil.data.text_files import MISSHAPEN, read_json
from mmcil.errors import InputError
from mmcil.labels import IGNORED

Click = tuple[int, int, Any]
"""A column, a row, and a class id or name."""

MOST_CLICKS = 10_000


def _inspect_point_map(image_path: str, path: str) -> list[Click]:
    with reading(path, "point map") as content:
        file = io.BytesIO(content)
        is_array = path.lower().endswith(".npy")
        values = np.load(file, allow_pickle=False) if is_array else read_mask(path, file)
        height, width = values.shape
    if fault := inspect_image(image_path).misfit(path, width, height):
        raise InputError(fault)
    rows, columns = np.nonzero((values != 0) & (values != IGNORED))
    if len(rows) > MOST_CLICKS:
        raise InputError(
            f"{path} labels over {MOST_CLICKS:,} pixels, so it is not a map of points."
        )
    found = values[rows, columns].astype(int)
    return list(zip(columns.tolist(), rows.tolist(), found.tolist(), strict=True))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError(f"it repeats the key {Counter(k for k, _ in pairs).most_common()[0][0]}")
    return content


def read_click_file(path: str) -> tuple[dict[str, list[Click]], int]:
    """Return the clicks by image name, and how many lay between pixels."""
    content = read_json(path, object_pairs_hook=_without_repeats)
    try:
        records = {name: own or [] for name, own in content.items()}
        clicks = {
            name: [(math.floor(r["x"]), math.floor(r["y"]), r["cls"]) for r in own]
            for name, own in records.items()
        }
    except MISSHAPEN as error:
        raise InputError(
            f"{path} is not a click file ({type(error).__name__}: {error}). "
            'Give {"IMAGE": [{"x": 1, "y": 2, "cls": 3}]}, with a class id or name as cls.'
        ) from error
    return clicks, sum(bool(r["x"] % 1 or r["y"] % 1) for own in records.values() for r in own)


def _from_json(path: Path, names: Sequence[str]) -> tuple[list[list[Click]], int]:
    clicks, fractional = read_click_file(str(path))
    folded = {name.casefold(): own for name, own in clicks.items()}
    folded = {**{Path(name).stem: own for name, own in folded.items()}, **folded}
    return [folded.get(name.casefold(), []) for name in names], fractional


def read_clicks(
    path: Path, images: Sequence[str], names: Sequence[str], facts: Sequence[ImageFacts]
) -> tuple[list[list[Click]], list[str]]:
    """Return each image's clicks, also those outside it, and a note on what was mended."""
    if path.is_dir():
        maps = Folder(str(path), ".npy", (".npy", ".png"))
        pairs = [(image, maps.find(name)) for image, name in zip(images, names, strict=True)]
        clicks, fractional = inspected(_inspect_point_map, pairs), 0
    else:
        clicks, fractional = _from_json(path, names)
    outside = sum(
        not (0 <= x < image.width and 0 <= y < image.height)
        for own, image in zip(clicks, facts, strict=True)
        for x, y, _ in own
    )
    note = (
        f"Of {sum(map(len, clicks))} clicks, {fractional} lie between pixels and are rounded down, "
        f"and {outside} lie outside their image and only show that the class is there. "
        f"{sum(not own for own in clicks)} images have no click and are left out."
    )
    return clicks, [note]
