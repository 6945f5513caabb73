"""Reads a user's text, JSON, XML and YAML files, and names the file if that fails."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from mmcil.data.images import reading
from mmcil.errors import InputError

SEPARATORS = ",;\t|"
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, OSError)
"""The errors that reading a parsed file raises if a field is missing or has the wrong type."""


@contextmanager
def expecting(source: str, form: str) -> Iterator[None]:
    """Report a missing or misshapen field as bad input."""
    try:
        yield
    except InputError:
        raise
    except MISSHAPEN as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source} is not {form}: {cause}. Export it again.") from error


def read_text(path: str | Path, kind: str) -> str:
    """Read a text file. ``kind`` says what it is, in messages."""
    with reading(str(path), kind) as content:
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"The {kind} {path} is not UTF-8 text. Save it as UTF-8.") from None


def read_lines(path: str | Path, kind: str) -> list[str]:
    return read_text(path, kind).splitlines()


def read_rows(path: str | Path, kind: str) -> list[tuple[int, list[str]]]:
    """Return the line number and cells of each table row, without trailing empty cells."""
    text = read_text(path, kind)
    rows = csv.reader(text.splitlines(), delimiter=max(SEPARATORS, key=text.count))
    try:
        numbered = [(rows.line_num, [cell.strip().strip("\"'") for cell in row]) for row in rows]
    except csv.Error as error:
        raise InputError(f"Line {rows.line_num} of {path} cannot be read ({error}).") from error
    for _, cells in numbered:
        while cells and not cells[-1]:
            cells.pop()
    return [(number, cells) for number, cells in numbered if cells]


def only_cell(line: str) -> str:
    """Return a line of a list without the quotes and empty columns that spreadsheets add."""
    line = line.strip().strip(SEPARATORS).strip()
    return line[1:-1].replace('""', '"').strip() if line[:1] == '"' == line[-1:] else line


def read_json(path: str, **options: Any) -> Any:
    """Read an annotation file of any JSON format."""
    with reading(path, "annotation file") as content:
        try:
            return json.loads(content, **options)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_xml(path: str) -> ElementTree.Element:
    """Read an annotation file of any XML format."""
    with reading(path, "annotation file") as content:
        try:
            return ElementTree.fromstring(content)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(
                f"{path} cannot be read as XML ({error}). Repair it, or save it as UTF-8."
            ) from error


def read_yaml(path: str) -> Any:
    """Read a YAML file whose values all stay text, as a class called "no" or "007" must."""
    try:
        return yaml.load(read_text(path, "YAML file"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as YAML ({cause}). Repair it.") from error
