"""A segmentor's labels, which are an ``(H, W)`` array."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from PIL import Image

from mmcil.data.folder import Contents, read_labels
from mmcil.data.folder.contents import Sample
from mmcil.data.images import present_values
from mmcil.deploy.extending.labels.kind import ANY_OLD_CLASS, Drawn, LabelKind
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.report.means import Score

LEAST_SHARE = 0.005
"""A class must cover this share of an image to count as present, since predictions have specks."""
MISTAKEN_SHARE = 0.4


def _remapped(labels: np.ndarray, changes: dict[int, int], otherwise: int | None) -> np.ndarray:
    table = np.arange(256, dtype=np.uint8) if otherwise is None else np.full(256, otherwise, "u1")
    table[list(changes)] = list(changes.values())
    return cv2.LUT(labels, table)


class MaskLabels(LabelKind[np.ndarray]):
    """Label maps, scored by IoU."""

    metric = "IoU"

    def read(self, contents: Contents, sample: Sample) -> np.ndarray:
        if contents.kind == "tags":
            return np.full((sample["height"], sample["width"]), UNLABELLED, np.uint8)
        ids = {c: self.ids.get(name) for c, name in enumerate(contents.names)}
        changes = {c: label for c, label in ids.items() if label is not None}
        if contents.background is not None:
            changes[contents.background] = UNLABELLED
        dense = contents.kind in ("masks", "objects")
        return _remapped(read_labels(sample), changes, IGNORED if dense else UNLABELLED)

    def predict(self, network: Any, path: str, mirrored: bool = False) -> np.ndarray:
        labels = self.trained.run(network, self.load(path, mirrored), 0)
        return cv2.flip(labels, 1) if mirrored else labels

    def only(self, labels: np.ndarray, classes: Collection[int]) -> np.ndarray:
        return _remapped(labels, {c: c for c in (*classes, IGNORED)}, UNLABELLED)

    def merged(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        free = first == UNLABELLED
        merged = np.where(free, second, first)
        contradicted = (first < UNLABELLED) & (second < UNLABELLED) & (first != second)
        for label in np.unique(second[contradicted]):
            # A "cow" that lies mostly on a labelled sheep is wrong where it spills over, too.
            count, parts = cv2.connectedComponents((second == label).view(np.uint8))
            wrong = np.bincount(parts[contradicted], minlength=count)
            mistaken = wrong > MISTAKEN_SHARE * np.bincount(parts.ravel())
            mistaken[0] = False
            merged[free & mistaken[parts]] = IGNORED
        return merged

    def shown(self, labels: np.ndarray) -> set[int]:
        areas = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()[: len(self.classes)]
        return set(np.flatnonzero(areas >= LEAST_SHARE * labels.size).tolist())

    def as_map(self, labels: np.ndarray, height: int, width: int) -> np.ndarray:
        return labels

    def from_map(self, found: np.ndarray) -> np.ndarray:
        return found

    def can_train(self, labels: np.ndarray) -> bool:
        return True

    def stored(self, labels: np.ndarray, stem: Path) -> Sample:
        ids, path = _remapped(labels, {UNLABELLED: len(self.classes)}, None), f"{stem}.png"
        stem.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(ids).save(path, compress_level=3)
        return dict(seg_map_path=path, counts=present_values(ids), checksum=zlib.crc32(ids.data))

    def loaded(self, sample: Sample) -> np.ndarray:
        return _remapped(read_labels(sample), {len(self.classes): UNLABELLED}, None)

    def listed_names(self) -> tuple[list[str], int]:
        return [*self.classes, ANY_OLD_CLASS], len(self.classes)

    def tally(self, truth: np.ndarray, predicted: np.ndarray, excuse_new: bool) -> np.ndarray:
        """Return the ``(3, C)`` counts of right, true and predicted pixels."""
        count, old = len(self.classes), self.old_classes
        cells = np.bincount((truth.astype(np.uint16) << 8 | predicted).ravel(), minlength=1 << 16)
        confusion = cells.reshape(256, 256)[:IGNORED, :count]
        hits, truths = confusion.diagonal(), confusion[:count].sum(1)
        if excuse_new:
            confusion[old:count, :old] = 0
        return np.stack([hits, truths, confusion.sum(0)])

    def scores(self, tallies: Sequence[np.ndarray]) -> list[Score]:
        totals = sum(tallies, np.zeros((3, len(self.classes)), int)).T.tolist()
        return [100 * hit / (true + found - hit) if true else None for hit, true, found in totals]

    def floods(self, tallies: Sequence[np.ndarray], classes: Collection[int]) -> bool:
        totals = sum(tallies, np.zeros((3, len(self.classes)), int))
        right, true, marked = totals[:, [*classes]].sum(1)
        chance = true / max(totals[2].sum(), 1)
        return bool(marked > true and right < marked * min(2 * chance, 0.5))

    def drawn(self, objects: Sequence[Drawn], side: int) -> SegDataSample:
        outside = IGNORED if self.trained.background() is None else 0
        labels = np.full((side, side), outside, np.uint8)
        for own in objects:
            # The outline is left to the network: a band around the ellipse is ignored.
            own.paint(own.paint(labels, IGNORED, 1.2), own.label, 0.85)
        return SegDataSample(gt_sem_seg=PixelData(data=torch.from_numpy(labels)[None].long()))
