"""A data set's classes, found by name or id."""

from collections.abc import Mapping, Sequence

from mmcil.errors import InputError, suggest


def _plain(name: str) -> str:
    return name.strip().casefold()


class ClassList:
    """Maps ids, which are the values stored in the annotation files, to names and back."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = {class_id: name.strip() for class_id, name in names.items()}
        self._ids: dict[str, int] = {}
        for class_id, name in self.names.items():
            if self._ids.setdefault(_plain(name), class_id) != class_id:
                raise InputError(
                    f"The data set has two classes named {name!r}. "
                    "Rename one in the data set's metainfo.classes."
                )

    def get(self, name: str) -> int | None:
        """Return the id of a name in any letter case, if the data set has it."""
        return self._ids.get(_plain(name))

    def find(self, name_or_id: object, key: str) -> int:
        """Return the id of a class that the config ``key`` gives by name or id."""
        if isinstance(name_or_id, str):
            class_id = self.get(name_or_id)
            if class_id is None:
                raise InputError(
                    f"{key} names the unknown class {name_or_id!r}. "
                    + suggest(name_or_id, self.names.values())
                )
            return class_id
        if type(name_or_id) is not int or name_or_id not in self.names:
            raise InputError(
                f"{key} names the unknown class {name_or_id!r}. "
                f"Give a name, or an id from {min(self.names)} to {max(self.names)}."
            )
        return name_or_id

    def find_all(self, classes: Sequence[object], key: str) -> list[int]:
        """Return the ids of several classes."""
        return [self.find(name_or_id, key) for name_or_id in classes]
