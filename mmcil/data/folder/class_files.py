"""Reads a folder's class names and colours, from every file that gives any."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mmcil.data.folder.layout import Layout
from mmcil.data.folder.naming import parts
from mmcil.data.formats.objects import IGNORE_NAME
from mmcil.data.text_files import expecting, only_cell, read_lines, read_rows, read_yaml
from mmcil.errors import InputError
from mmcil.labels import MAX_CLASSES
from mmcil.scenario.classes import is_background, plain_name, tidy_name

LISTS = ("classes.txt", "labels.txt", "class_names.txt", "_darknet.labels")
YOLO_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
ROBOFLOW_TABLE = "_classes.csv"
_NUMBERED = re.compile(r"(\d+)[\s:,;=]+(.+)")

Colour = tuple[int, ...]


class ClassFile(NamedTuple):
    """Class names and colours in the order of their raw values. ``void`` is the ignored colour."""

    names: list[str]
    colours: Sequence[Colour] = ()
    source: str = ""
    void: Colour | None = None

    @property
    def foreground(self) -> list[str]:
        """The normalised class names, without background."""
        return [plain_name(n) for i, n in enumerate(self.names) if not is_background(n, i)]


def check_names(names: Sequence[str], source: str) -> None:
    """Refuse too many classes, duplicate names, and empty or unreadable names."""
    if len(names) >= MAX_CLASSES:
        raise InputError(f"{source} has {len(names)} classes. The limit is {MAX_CLASSES - 1}.")
    folded = [plain_name(name) for name in names]
    if repeated := [name for name in names if folded.count(plain_name(name)) > 1]:
        raise InputError(f"{source} lists the class {repeated[0]!r} twice. Rename or remove one.")
    if any(not name or "\0" in name for name in folded):
        raise InputError(f"{source} has an empty or unreadable class name. Save it as UTF-8.")


def _entries(path: str, kind: str) -> list[str]:
    lines = map(only_cell, read_lines(path, kind))
    return [line for line in lines if line and not re.match(r"#($|\D)", line)]


def _colour(text: str, path: str) -> Colour:
    numbers = re.split(r"[\s,;]+", text.strip())
    if len(numbers) != 3 or not all(re.fullmatch(r"\d{1,3}", n) and int(n) < 256 for n in numbers):
        raise InputError(f"{path} has {text!r} for a colour. Write R G B, each from 0 to 255.")
    return tuple(map(int, numbers))


def _by_number(rows: Sequence[Sequence[str]], path: str) -> list[str]:
    names = {row[0]: row[1] for row in rows}
    if len(names) < len(rows) or names.keys() != set(map(str, range(len(rows)))):
        raise InputError(f"{path} must number its classes from 0, each once and without gaps.")
    return [names[str(number)] for number in range(len(rows))]


def _from_list(path: str) -> ClassFile:
    lines = [line for line in _entries(path, "class list") if line != IGNORE_NAME]
    numbered = [match.groups() for match in map(_NUMBERED.fullmatch, lines) if match]
    counting = len(numbered) == len(lines) > 1 and any(n == "0" for n, _ in numbered)
    return ClassFile(_by_number(numbered, path) if counting else lines)


def _from_yaml(content: dict[str, Any], path: str) -> ClassFile:
    with expecting(path, "a list of classes under names, numbered from 0"):
        names = content["names"]
        if isinstance(names, str):
            raise TypeError("names is one text")
        names = _by_number([*names.items()], path) if isinstance(names, dict) else names
        if str(len(names)) != content.get("nc", str(len(names))):
            raise InputError(f"{path} has nc: {content['nc']}, but {len(names)} names.")
        return ClassFile([name.strip() for name in names[: MAX_CLASSES + 1]])


def _from_label_map(path: str) -> ClassFile:
    """CVAT's lines are ``name:R,G,B:parts:actions``."""
    rows = [f"{line}:".split(":") for line in _entries(path, "label map")]
    return ClassFile([row[0] for row in rows], [_colour(row[1], path) for row in rows if row[1]])


def _from_colour_table(path: str) -> ClassFile:
    """CamVid's lines are ``name,R,G,B`` under a header, or ``R G B name``."""
    colours, void = [], None
    for number, line in enumerate(_entries(path, "colour table")):
        match = re.search(r"(?<!\w)\d+(\W+\d+){2}(?!\w)", line)
        if not match and number:
            raise InputError(f"{path} has {line!r}, which is not a name and its R G B.")
        if match:
            name = only_cell((line[: match.start()] + line[match.end() :]).replace('"', ""))
            colour = _colour(match[0].replace('"', ""), path)
            void = colour if plain_name(name) == "void" else void
            colours += [(name, colour)] * (plain_name(name) != "void")
    return ClassFile([name for name, _ in colours], [colour for _, colour in colours], void=void)


def _from_pixel_values(path: str) -> ClassFile:
    with expecting(path, "a table of pixel values and classes"):
        return ClassFile(_by_number([cells for _, cells in read_rows(path, "table")[1:]], path))


def lists_pixel_values(path: str) -> bool:
    """Return whether Roboflow's ``_classes.csv`` lists mask values. It may hold tags instead."""
    return any(plain_name(cells[0]) == "pixel value" for _, cells in read_rows(path, "table")[:1])


class ClassFiles:
    """A folder's class lists, which must agree. ``yaml_files`` has YOLO's parsed YAML by name."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.yaml_files = layout, {}
        for name in layout.ending(".yaml", ".yml"):
            path, expected = layout.path(name), parts(name)[-1] in YOLO_NAMES
            if expected or re.search(r"(?m)^names\s*:", "\n".join(read_lines(path, "YAML file"))):
                self.yaml_files[name] = read_yaml(path)
        tables = [n for n in layout.named(ROBOFLOW_TABLE) if lists_pixel_values(layout.path(n))]
        yaml_by_path = {layout.path(name): content for name, content in self.yaml_files.items()}
        readers = (
            (self.yaml_files, lambda path: _from_yaml(yaml_by_path[path], path)),
            ([*layout.named(*LISTS), *layout.ending(".names")], _from_list),
            (layout.named("labelmap.txt"), _from_label_map),
            (layout.named("class_dict.csv", "label_colors.txt"), _from_colour_table),
            (tables, _from_pixel_values),
        )
        self.files = []
        for names, read in readers:
            for path in map(layout.take, names):
                found = read(path)
                check_names(found.names, path)
                tidy = found._replace(names=[*map(tidy_name, found.names)], source=path)
                self.files += [tidy] if found.names else []

    def _agreed(self, meaning: Any) -> ClassFile:
        """Return the longest class list, after checking that ``meaning`` is equal for all."""
        first = max(self.files, key=lambda file: len(file.names), default=ClassFile([]))
        for other in (other for other in self.files if meaning(other) != meaning(first)):
            raise InputError(
                f"{first.source} and {other.source} disagree: one lists {', '.join(first.names)}, "
                f"and the other {', '.join(other.names)}. Make them and their labels agree."
            )
        return first

    def by_name(self) -> ClassFile:
        """Return the class list for labels that use class names. The files' orders may differ."""
        return self._agreed(lambda file: set(file.foreground))

    def by_position(self) -> ClassFile:
        """Return the class list for labels that use class indices. The files' orders must match."""
        return self._agreed(lambda file: [*map(plain_name, file.names)])

    def for_masks(self) -> ClassFile:
        """Return the class list with its colours. The files may differ in listing background."""
        found = self._agreed(lambda file: file.foreground)
        coloured = [file for file in self.files if file.colours]
        for path in map(self.layout.take, self.layout.named("palette.txt")):
            colours = [_colour(line, path) for line in _entries(path, "palette")]
            coloured.append(ClassFile(found.names, colours, path))
        for own in coloured:
            if not len(set(own.colours)) == len(own.colours) == len(found.names):
                raise InputError(
                    f"{own.source} has {len(set(own.colours))} different colours for "
                    f"{len(found.names)} classes. Give each class its own, in the classes' order."
                )
            if own.colours != coloured[0].colours:
                raise InputError(f"{coloured[0].source} and {own.source} give different colours.")
            found = found._replace(colours=own.colours, void=own.void or found.void)
        return found
