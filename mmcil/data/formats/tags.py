"""Reads image tags: from a table, or from one folder per class."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mmcil.data.file_names import IMAGE_SUFFIXES, Folder
from mmcil.data.images import ImageFacts, inspect_image
from mmcil.data.index import inspected, noting, raise_faults
from mmcil.data.text_files import read_rows
from mmcil.errors import InputError
from mmcil.scenario import ClassList

Tags = list[set[int] | None]
"""Per image, the ids of its classes, or None if the image is not listed."""
Row = tuple[int, list[str]]

YES = {"1", "1.0", "1,0", "1.00", "1,00", "1.00e+00", "true", "yes", "x"}
NO = {"0", "0.0", "0,0", "0.00", "0,00", "0.00e+00", "false", "no", ""}
ROW_NUMBER_HEADINGS = {"", "#", "no", "id", "index", "unnamed: 0"}


class TagTable(NamedTuple):
    """A table's content. Tags are class names, or ids where the table has numbers.

    Attributes:
        tags: Each image's tags, paired with the line that gives them.
        columns: The classes in the header, if there is a column for each.
        strays: The lines after the first image row that name no known image.
        titles: The lines before the first image row, other than the header.
    """

    tags: dict[str, list[tuple[str | int, str]]]
    columns: list[str]
    strays: list[str]
    titles: list[str]


def _cell_tags(cell: str, classes: ClassList) -> list[str | int]:
    def known(word: str) -> bool:
        return classes.get(word) is not None

    parts = [cell] if known(cell) else [part.strip() for part in re.split("[,;|\t]", cell)]
    words: list[str] = []
    for part in filter(None, parts):
        several = not known(part) and all(known(w) or w.isdecimal() for w in part.split())
        words += part.split() if several else [part]
    return [int(w) if w.isdecimal() and len(w) < 10 and not known(w) else w for w in words]


def _starts_with_row_numbers(rows: list[Row]) -> bool:
    """Detect the index column that pandas writes, which would be mistaken for class ids."""
    heading, *numbers = (cells[0] for _, cells in rows)
    distinct = len(set(numbers)) == len(numbers) and all(map(str.isdecimal, numbers))
    return distinct and heading.casefold() in ROW_NUMBER_HEADINGS


def _image_first(rows: list[Row], find: Callable[[str], str | None]) -> list[Row]:
    """Split lines that only spaces separate, and move the column of images to the front."""
    if all(len(cells) == 1 for _, cells in rows):
        rows = [(n, cells if find(cells[0]) else cells[0].split()) for n, cells in rows]
    places = Counter(
        (i, not cell.isdecimal()) for _, cells in rows for i, cell in enumerate(cells) if find(cell)
    )
    # A row's number or a class id may happen to be an image's name too.
    named = [i for i, is_text in places if is_text] or [i for i, _ in places][:1]
    at = named[0] if len(named) == 1 else 0 if 0 in named or not named else -1
    if at > 0 and _starts_with_row_numbers(rows):
        rows, at = [(number, cells[1:]) for number, cells in rows], at - 1
    for _, cells in rows:
        cells += [""] * (at + 1 - len(cells))
        cells.insert(0, cells.pop(at))
    return rows


def _class_header(above: list[Row], rows: list[Row], classes: ClassList, path: str) -> Row | None:
    """Return the header, if the table has a column of zeros and ones for each class."""
    width = max(len(cells) for _, cells in rows)
    flags = all(cell.casefold() in YES | NO for _, cells in rows for cell in cells[1:])
    named = [row for row in above if any(classes.get(cell) is not None for cell in row[1][1:])]
    if named and (flags or sum(classes.get(cell) is not None for cell in named[0][1]) > 1):
        return named[0]
    if flags and not classes.names and (wide := [x for x in above if len(x[1]) >= width]):
        return wide[0]
    if flags and width > 2:
        raise InputError(f"{path} has zeros and ones, but no header above them names a class.")
    return None


def _ticked_classes(header: list[str], cells: list[str], source: str) -> list[str | int]:
    if len(cells) > len(header) or not all(cell.casefold() in YES | NO for cell in cells):
        raise InputError(f"{source} must have one 0 or 1 under each class of the header.")
    return [name for name, cell in zip(header, cells, strict=False) if cell.casefold() in YES]


def read_tag_table(path: str, find: Callable[[str], str | None], classes: ClassList) -> TagTable:
    """Read rows of an image and its tags, or of zeros and ones under a header of class names.

    Args:
        path: The table.
        find: Returns the image that a cell names, if any.
        classes: The known classes, which may be none.
    """
    rows = _image_first(read_rows(path, "tag file"), find)
    images = {number: find(cells[0]) for number, cells in rows}
    first = next((position for position, row in enumerate(rows) if images[row[0]]), len(rows))
    own = [row for row in rows if images[row[0]]]
    header = _class_header(rows[:first], own, classes, path) if own else None
    table = TagTable({}, header[1][1:] if header else [], [], [])
    faults: list[str] = []
    for position, (number, (name, *cells)) in enumerate(rows):
        source = f"Line {number} of {path}"
        if image := images[number]:
            with noting(faults):
                words = [word for cell in cells for word in _cell_tags(cell, classes)]
                words = _ticked_classes(table.columns, cells, source) if header else words
                if header and image in table.tags and words != [w for w, _ in table.tags[image]]:
                    raise InputError(f"{source} contradicts an earlier line for {name}.")
                table.tags[image] = table.tags.get(image, []) * (not header)
                table.tags[image] += [(word, source) for word in words]
        elif position > first or name.lower().endswith(IMAGE_SUFFIXES):
            table.strays.append(f"{source} ({name})")
        elif number != (header or rows[first - 1])[0] or (cells and classes.get(cells[0])):
            table.titles.append(f"{source} ({name})")
    raise_faults(faults, "Correct these tags.")
    return table


def _from_table(path: Path, names: Sequence[str], classes: ClassList) -> Tags:
    known = {name.casefold(): name for name in names}

    def find(cell: str) -> str | None:
        name = PureWindowsPath(cell.casefold())
        return known.get(name.stem if name.suffix in IMAGE_SUFFIXES else name.name)

    tags: dict[str, set[int]] = {}
    faults: list[str] = []
    for image, own in read_tag_table(str(path), find, classes).tags.items():
        with noting(faults):
            tags[image] = {classes.find(tag, source) for tag, source in own}
    raise_faults(faults, "Correct these tags, or remove any column that holds something else.")
    return [tags.get(name) for name in names]


def _from_folders(path: Path, facts: Sequence[ImageFacts], classes: ClassList) -> Tags:
    """Images are matched by content, since two folders may use one name for different ones."""
    files = Folder(str(path), ".jpg", IMAGE_SUFFIXES).files.values()
    listed = sorted(name for names in files for name in names if len(Path(name).parts) > 1)
    tags: dict[int, set[int]] = defaultdict(set)
    rows = inspected(inspect_image, [[str(path / name)] for name in listed])
    for name, row in zip(listed, rows, strict=True):
        class_id = classes.find(Path(name).parts[0], f"A folder in {path}")
        tags[ImageFacts(*row).checksum].add(class_id)
    return [tags.get(image.checksum) for image in facts]


def read_tags(
    path: Path, names: Sequence[str], facts: Sequence[ImageFacts], classes: ClassList
) -> Tags:
    """Return the tags of a data set's images."""
    tags = (
        _from_folders(path, facts, classes) if path.is_dir() else _from_table(path, names, classes)
    )
    if all(own is None for own in tags):
        raise InputError(f"{path} tags none of the training images. Check scenario.annotations.")
    return tags
