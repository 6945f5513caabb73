"""What every reader of a folder needs: its files, its class lists and its splits."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from mmcil.data.folder.class_files import ClassFiles, check_names
from mmcil.data.folder.finder import ImageFinder
from mmcil.data.folder.layout import Layout
from mmcil.data.folder.naming import folder_split
from mmcil.data.folder.splits import Splits
from mmcil.scenario.classes import is_background, plain_name, tidy_name


class UserFolder(Layout):
    """A folder's layout together with its class lists, which are read on construction."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.class_files = ClassFiles(self)

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.images)

    def splits(
        self, task: str, by_path: Callable[[str], str | None] = folder_split
    ) -> dict[str, str]:
        """Return the split of each image to read. ``task`` is a folder of VOC's ``ImageSets``."""
        return Splits(self, task, lambda: self.finder).read(self.class_files.yaml_files, by_path)

    def class_names(self, used: Iterable[str]) -> list[str]:
        """Return background, then the listed classes or else ``used``, merging spellings."""
        listed = self.class_files.by_name()
        spellings: dict[str, str] = {}
        for name in listed.names or used:
            if not is_background(name, 1):
                spellings.setdefault(plain_name(name), tidy_name(name))
        check_names(list(spellings.values()), str(self.root))
        return ["background", *spellings.values()]
