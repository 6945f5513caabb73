"""Shows a folder as training will read it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from prettytable import PrettyTable

from mmcil.data.folder.contents import UNITS, Contents, Sample, read_labels
from mmcil.data.folder.reader import read_folder
from mmcil.data.pictures import filled_palette, open_photo, overlay
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.output import Output, check_outside

SHEET_IMAGES, SHEET_COLUMNS, SHEET_SIDE = 24, 4, 320


@dataclass(frozen=True)
class Checked:
    """What :func:`check` found.

    Attributes:
        counts: ``{"images": N, "splits": {"train": n, "val": n}, "classes": {name: {"images": n,
            "pixels" or "boxes": n}}}``.
        faults: What would stop training.
        notes: What was left out or mended.
        table: The counts as text, with each class's raw value.
    """

    counts: dict[str, Any]
    faults: list[str]
    notes: list[str]
    table: str


def _overlay(contents: Contents, sample: Sample) -> Image.Image:
    names, size = contents.names, (sample["width"], sample["height"]) * 2
    palette = filled_palette([contents.colours.get(c) for c in range(len(names))], True)
    objects = sample.get("instances", ())
    boxes = [(np.divide(x["bbox"], size).tolist(), x["bbox_label"], "") for x in objects]
    outlined = {"instances": [x for x in objects if "mask" in x]} if objects else {}
    labels = read_labels({**sample, **outlined})
    if contents.kind in ("points", "scribbles"):  # Thicken them to survive the resize.
        labels = cv2.erode(labels, np.ones((max(size) // 50 + 1,) * 2, np.uint8))
    photo = open_photo(sample["img_path"], SHEET_SIDE)
    photo = photo.resize([round(side * SHEET_SIDE / max(photo.size)) for side in photo.size])
    listed = contents.image_counts([sample])
    return overlay(photo, names, palette, labels, boxes, contents.background, listed)


def _write_sheet(contents: Contents, path: Path) -> None:
    """Save a grid of overlays, taking one image of each class in turn."""
    class_ids = range(len(contents.names))
    by_class = [[s for s in contents.samples if c in s["counts"]] for c in class_ids]
    turns = [own[turn] for turn in range(SHEET_IMAGES) for own in by_class if turn < len(own)]
    chosen = list({sample["img_path"]: sample for sample in turns}.values())[:SHEET_IMAGES]
    tiles = [_overlay(contents, sample) for sample in chosen]
    width, height = SHEET_SIDE + 6, max((tile.height for tile in tiles), default=0) + 6
    rows = max(-(-len(tiles) // SHEET_COLUMNS), 1)
    sheet = Image.new("RGB", (SHEET_COLUMNS * width, rows * height), "white")
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % SHEET_COLUMNS * width, number // SHEET_COLUMNS * height))
    with Output(path.parent, "sheet", "--sheet").writing(path.name) as partial:
        sheet.save(partial, Image.registered_extensions()[path.suffix.lower()])


def check(folder: str | Path, need: str | None = None, sheet: str | Path | None = None) -> Checked:
    """Read a labelled folder as training will, and return its counts and all its faults.

    Args:
        folder: The data set's folder.
        need: What will be trained: ``masks``, ``boxes`` or ``object_masks``. With masks of either
            kind, an object without a polygon is a fault.
        sheet: A PNG or JPEG file for a sheet of overlays.
    """
    if sheet and Path(sheet).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--sheet is {sheet}. Give a .png or .jpg file.")
    if sheet:
        check_outside(sheet, "--sheet", {"the data folder": [folder]})
    contents = read_folder(folder, need, strict=False)
    images: Counter[int] = Counter()
    amounts: Counter[int] = Counter()
    for sample in contents.samples:
        images.update(sample["counts"].keys())
        amounts.update(sample["counts"])
    unit = UNITS[contents.kind]
    shown = {c: n for c, n in enumerate(contents.names) if c or contents.kind != "objects"}
    table = PrettyTable(["raw value", "class", "images", unit], align="r")
    table.align["class"] = "l"
    ignored = {IGNORED: "(ignored)"} if images[IGNORED] and contents.kind == "masks" else {}
    for c, name in {**shown, **ignored}.items():
        printable = name if name.isprintable() else repr(name)
        table.add_row([contents.raw_values.get(c, c), printable, images[c], f"{amounts[c]:,}"])
    splits = Counter(sample["split"] for sample in contents.samples)
    title = f"{len(contents.samples)} images with {contents.kind}, as {contents.format}"
    title += f" ({', '.join(f'{n} {split}' for split, n in splits.items())})" * (len(splits) > 1)
    if sheet:
        _write_sheet(contents, Path(sheet))
    classes = {name: {"images": images[c], unit: amounts[c]} for c, name in shown.items()}
    sizes = {"train": 0, "val": 0, **splits}
    counts = {"images": len(contents.samples), "splits": sizes, "classes": classes}
    return Checked(counts, contents.faults, contents.notes, f"{title}\n{table}")
