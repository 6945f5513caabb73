"""Finds the image that a list or an annotation file names, however it spells the path."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from mmcil.data.file_names import IMAGE_SUFFIXES
from mmcil.data.folder.naming import folder_split, parts
from mmcil.errors import InputError


class ImageFinder:
    """Looks images up by a name that may lack its suffix or carry another machine's path."""

    def __init__(self, images: Sequence[str]) -> None:
        self._by_stem = defaultdict(list)
        for name in images:
            self._by_stem[os.path.splitext(parts(name)[-1])[0]].append(name)
        self._by_folder = cache(self._grouped)

    def _grouped(self, stem: str, inner: tuple[str, ...]) -> dict[str, list[str]]:
        """Group a stem's images by the parent of the ``inner`` folders, innermost first."""
        names = self._by_folder(stem, inner[:-1])[inner[-1]] if inner else self._by_stem[stem]
        groups = defaultdict(list)
        for name in names:
            groups[["", *parts(name)][::-1][min(len(inner), name.count("/")) + 1]].append(name)
        return dict(groups)

    def _within(self, stem: str, folders: Sequence[str]) -> tuple[list[str], int]:
        """Return the images whose paths best match the end of ``folders``, and the depth."""
        names, inner = self._by_stem[stem], tuple[str, ...]()
        for folder in reversed(folders):
            if len(names) == 1 or folder not in (groups := self._by_folder(stem, inner)):
                break
            names, inner = groups[folder], (*inner, folder)
        return names, len(inner)

    def find(self, given: str, source: str, split: str | None = None) -> str | None:
        """Return an image's name in the folder, or None if it is not there.

        Args:
            given: The image's name, as a list or annotation file spells it.
            source: That file's name in the folder.
            split: The split that the file describes.
        """
        *folders, file = [part for part in parts(given) if part not in ("", ".", "..")] or [""]
        stem, suffix = os.path.splitext(file)
        if suffix not in IMAGE_SUFFIXES or stem not in self._by_stem:
            stem, suffix = file, ""
        if stem not in self._by_stem:
            return None
        around = parts(source)[:-1]
        matches = self._within(stem, [*around, *folders]), self._within(stem, folders)
        names, _ = max(matches, key=lambda match: match[1])
        if len(names) == 1:
            return names[0]

        def nearness(name: str) -> tuple[int, ...]:
            own = parts(name)
            shared = sum(own[:depth] == around[:depth] for depth in range(1, len(around) + 1))
            alike = own[:-1] == [*around, *folders], (folder_split(name) or split) == split
            return shared, *alike, own[-1].endswith(suffix), name.endswith(given)

        *_, second, best = sorted(names, key=nearness)
        if nearness(second) == nearness(best):
            raise InputError(
                f"{source} lists {given}, which could be {second} or {best}. Give its folder too."
            )
        return best
