"""A stock mmseg data set whose training labels are points, scribbles or tags."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmcil.data.file_names import Folder
from mmcil.data.folder import read_labels
from mmcil.data.formats.clicks import Click, read_clicks
from mmcil.data.formats.scribbles import inspect_scribbles, read_scribbles, tag_id
from mmcil.data.formats.tags import read_tags
from mmcil.data.images import ImageFacts, inspect_image
from mmcil.data.index import inspected, raise_faults
from mmcil.data.synthetic.weak_labels import draw_points, draw_scribbles
from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.seg.data.catalog import MaskCatalog
from mmcil.seg.data.mask_classes import Entry


class WeakCatalog(MaskCatalog):
    """Reads weak labels from ``annotations`` or a user's folder, or simulates them from masks.

    With ``annotations``, no mask is opened.

    Args:
        config: A stock data set config with one more key, ``weak``: ``labels``, ``annotations``
            and the ``seed`` of the drawing.

    Attributes:
        drawn: Whether the labels are drawn from masks.
        notes: Messages about annotations that were repaired or skipped.
        negatives: Images that a tag file lists without any tag.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        weak, stock = config["weak"], {key: value for key, value in config.items() if key != "weak"}
        self.labels, self.seed = weak["labels"], weak["seed"]
        self.path = weak["annotations"] and Path(weak["annotations"]).expanduser()
        if self.path and not self.path.exists():
            raise InputError(
                f"scenario.annotations ({self.path}) does not exist. Correct it, fetch it with "
                f"`mmcil prepare`, or set it to None to draw the {self.labels} from the masks."
            )
        super().__init__(stock, needs_masks=not self.path)
        self.drawn = not self.path and self.given_labels == "masks"
        self.notes: list[str] = []
        self.negatives: list[int] = []

    @cached_property
    def image_paths(self) -> list[str]:
        """Per image, its file."""
        return [sample["img_path"] for samples in self.samples for sample in samples]

    @cached_property
    def image_facts(self) -> list[ImageFacts]:
        """Per image, its size and checksum."""
        rows = inspected(inspect_image, [[path] for path in self.image_paths])
        return [ImageFacts(*row) for row in rows]

    @cached_property
    def entries(self) -> list[Entry]:
        if not self.path:
            return super().entries
        found = getattr(self, f"_read_{self.labels}")()
        return [
            Entry(sorted(ids), zlib.crc32(repr(content).encode(), image.checksum))
            for (ids, content), image in zip(found, self.image_facts, strict=True)
        ]

    def _read_points(self) -> list[tuple[set[int], Any]]:
        clicks, self.notes = read_clicks(self.path, self.image_paths, self.names, self.image_facts)
        self._clicks = [
            [(x, y, self.classes.find(c, f"A click on {name} in {self.path}")) for x, y, c in own]
            for own, name in zip(clicks, self.names, strict=True)
        ]
        return [({class_id for *_, class_id in own}, own) for own in self._clicks]

    def _read_scribbles(self) -> list[tuple[set[int], Any]]:
        folder = Folder(str(self.path), ".xml", (".xml", ".png"))
        self._scribble_files = [folder.find(name) for name in self.names]
        pairs = list(zip(self.image_paths, self._scribble_files, strict=True))
        found, faults = [], []
        rows = inspected(inspect_scribbles, pairs)
        for path, (checksum, *tags) in zip(self._scribble_files, rows, strict=True):
            try:
                found.append(({tag_id(tag, self.classes, path) for tag in tags}, checksum))
            except InputError as error:
                faults.append(str(error))
        raise_faults(faults, "Correct these tags.")
        return found

    def _read_tags(self) -> list[tuple[set[int], Any]]:
        tags = read_tags(self.path, self.names, self.image_facts, self.classes)
        nothing = {self.classes.get("background")}
        self.negatives = [i for i, own in enumerate(tags) if own is not None and own <= nothing]
        if untagged := tags.count(None):
            self.notes = [f"{untagged} images are not in {self.path.name}, and are left out."]
        return [(own or set(), sorted(own or ())) for own in tags]

    def _dense(self, image: int) -> tuple[np.ndarray, int]:
        member, position = self.positions[image]
        mask = read_labels(self.samples[member][position])
        return self.value_tables[member][mask], int(digest([self.seed, self.names[image]]), 16)

    def clicks(self, image: int, classes: Sequence[int]) -> list[Click]:
        """Return an image's clicks on some of the classes."""
        if self.path:
            return [click for click in self._clicks[image] if click[2] in classes]
        mask, seed = self._dense(image)
        if self.drawn:
            return draw_points(mask, classes, seed)
        return [(x, y, mask[y, x]) for y, x in np.argwhere(np.isin(mask, classes)).tolist()]

    def scribbles(self, image: int, classes: Sequence[int]) -> np.ndarray:
        """Return an image's ``(H, W)`` class ids. Only ``classes`` are sure to be marked."""
        if self.path:
            path, facts = self._scribble_files[image], self.image_facts[image]
            return read_scribbles(path, self.classes, facts.height, facts.width)
        mask, seed = self._dense(image)
        if self.drawn:
            return draw_scribbles(mask, classes, seed)
        return np.where(mask == IGNORED, np.uint8(UNLABELLED), mask)


def open_catalog(config: dict[str, Any]) -> MaskCatalog:
    """Return the catalog that a data set config asks for."""
    return WeakCatalog(config) if "weak" in config else MaskCatalog(config)
