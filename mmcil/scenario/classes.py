"""A data set's classes, found by name or id."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from mmcil.errors import InputError, suggest

BACKGROUND_NAMES = ("background", "bg", "other", "others", "none", "unlabeled", "unlabelled")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def tidy_name(name: str) -> str:
    """Return a class name in one Unicode form, with single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Return a class name normalised for comparison: in case, spacing and Unicode form."""
    return tidy_name(unicodedata.normalize("NFKC", name)).casefold()


def is_background(name: str, position: int = 0) -> bool:
    """Return whether a name means background. Synonyms count only at position 0."""
    return plain_name(name).strip("_ ") in BACKGROUND_NAMES[: 1 if position else None]


class ClassList:
    """Maps ids, which are the values stored in the annotation files, to names and back."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = {class_id: name.strip() for class_id, name in names.items()}
        self._ids: dict[str, int] = {}
        for class_id, name in self.names.items():
            if self._ids.setdefault(plain_name(name), class_id) != class_id:
                raise InputError(
                    f"The data set has two classes named {name!r}. "
                    "Rename one in the data set's metainfo.classes."
                )

    def get(self, name: str) -> int | None:
        """Return the id of a name in any letter case, if the data set has it."""
        return self._ids.get(plain_name(name))

    def find(self, name_or_id: object, key: str) -> int:
        """Return the id of a class that the config ``key`` gives by name or id."""
        if isinstance(name_or_id, str):
            if (class_id := self.get(name_or_id)) is not None:
                return class_id
            advice = suggest(name_or_id, self.names.values())
        elif type(name_or_id) is int and name_or_id in self.names:
            return name_or_id
        else:
            advice = f"Give a name, or an id from {min(self.names)} to {max(self.names)}."
        raise InputError(f"{key} names the unknown class {name_or_id!r}. {advice}")

    def find_all(self, classes: Sequence[object], key: str) -> list[int]:
        return [self.find(name_or_id, key) for name_or_id in classes]
