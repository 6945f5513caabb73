"""Reads a list of image names, however it was saved."""

import re
from pathlib import Path, PureWindowsPath

from mmcil.data.text_files import only_cell, read_lines

_PATH_PAIR = re.compile(r"(.+?\.(?:jpe?g|png))[\s,;\"]+\S+\.png\"?", re.IGNORECASE)


def read_entries(path: str | Path) -> list[str]:
    """Return the lines of a list that are neither blank nor comments."""
    lines = map(only_cell, read_lines(path, "image list"))
    return [line for line in lines if line and line[0] != "#"]


def paired_image(entry: str) -> str | None:
    """Return the image path from a line of an image path and a mask path, or else None."""
    pair = _PATH_PAIR.fullmatch(entry)
    return pair[1] if pair else None


def read_names(path: str | Path) -> list[str]:
    """Read one image name per line. A line may also be an image path and a mask path."""
    pairs = ((entry, paired_image(entry)) for entry in read_entries(path))
    return list(dict.fromkeys(PureWindowsPath(p).name if p else entry for entry, p in pairs))
