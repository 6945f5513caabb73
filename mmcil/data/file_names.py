"""Finds files by name, whatever their letter case and suffix."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mmcil.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def visible_files(path: str | Path) -> Iterator[str]:
    """Yield the relative path of each file under a folder, except hidden and macOS metadata."""
    start = len(os.path.join(path, ""))
    for parent, folders, names in os.walk(path, followlinks=True):
        # Skip links to a parent folder, which would recurse forever.
        above = Path(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not above.is_relative_to(os.path.realpath(os.path.join(parent, name)))
        ]
        prefix = os.path.join(parent, "")[start:]
        yield from (prefix + name for name in names if not name.startswith("."))


class Folder:
    """An index of a folder's files by stem, ignoring letter case."""

    def __init__(
        self, path: str, suffix: str, others: tuple[str, ...] = (), required: bool = True
    ) -> None:
        if required and not os.path.isdir(path):
            raise InputError(f"The data folder {path} does not exist. Check --data-root.")
        self.path, self.suffix = path, suffix
        self._accepted = others if suffix in others else (suffix.lower(),)
        self.files: dict[str, list[str]] = defaultdict(list)
        for name in visible_files(path):
            if (stem := self.stem(name)) != name:
                self.files[stem.casefold()].append(name)

    def stem(self, name: str) -> str:
        """Take off the suffix, if the name has one that this folder accepts."""
        lower = name.lower()
        for suffix in self._accepted:
            if lower.endswith(suffix):
                return name[: len(name) - len(suffix)]
        return name

    def find(self, stem: str) -> str:
        """Return the file for a name, or the path where it should have been."""
        expected = stem + self.suffix
        found = self.files.get(stem.casefold(), [expected])
        if expected not in found and len(found) > 1:
            raise InputError(f"{self.path} holds both {found[0]} and {found[1]}. Remove one.")
        return os.path.join(self.path, expected if expected in found else found[0])

    def listed(self, name: str) -> str:
        """Return the stem of a name from a list, which may or may not have a suffix."""
        return name if name.casefold() in self.files else self.stem(name)
