"""Synthesises tiles of old classes, and lays them out as images like those that the model sees."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import cv2
import mmcv
import numpy as np
import torch
import torch.nn.functional as F

from mmcil.deploy.extending.journal import Journal
from mmcil.deploy.extending.labels.kind import LabelKind
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.extending.synthesis import inversion
from mmcil.engine.speed.options import Speed, native_precision
from mmcil.engine.task.base import Settings
from mmcil.engine.training.sampler import derive_seed

TILES_PER_CLASS, MOST_TILES, BATCH = 5, 480, 16
"""One of each class's tiles is held out."""
LEAST_SIDE, MOST_SIDE, DIVISOR = 64, 192, 32
MOST_ACROSS = 8
SHOWINGS, LEAST_SHEETS = 3, 8
PHOTOS = 8


def tile_labels(classes: Sequence[int]) -> list[int]:
    """Return the class of each tile. The first of each class is the held-out one."""
    return list(classes) * max(min(TILES_PER_CLASS, MOST_TILES // max(len(classes), 1)), 2)


class Sheets:
    """Writes sheets, which are grids of synthesised tiles, into the journal's folder.

    Args:
        kind: The model's kind of labels.
        photos: Some real images, which give the size and, if the model stores none, statistics.
    """

    def __init__(
        self,
        kind: LabelKind,
        photos: Sequence[str],
        journal: Journal,
        progress: Progress,
        seed: int,
    ) -> None:
        self.kind, self.journal, self.progress, self.seed = kind, journal, progress, seed
        self.folder = journal.folder / "synthesised"
        self.photos = [kind.load(path)["inputs"] for path in photos[:PHOTOS]]
        size = np.median([photo.shape[1:] for photo in self.photos], 0)
        # An object is about half as large as the image.
        self.side = int(np.clip(round(min(size) / 2 / DIVISOR) * DIVISOR, LEAST_SIDE, MOST_SIDE))
        self.grid = [int(np.clip(round(side / self.side), 1, MOST_ACROSS)) for side in size]

    @cached_property
    def _network(self) -> tuple[Any, inversion.Statistics]:
        precision = "bf16" if native_precision() == "bf16" else "fp32"  # fp16 would underflow.
        speed = Speed(precision=precision, compile_losses=False, compile_network=False)
        network = self.kind.trained.network(speed)
        network.to("cuda" if torch.cuda.is_available() else "cpu")
        photos = [F.interpolate(photo[None].float(), [2 * self.side] * 2) for photo in self.photos]
        return network, inversion.real_statistics(network, torch.cat(photos))

    def _write_tiles(self, labels: Sequence[int], first: int) -> list[str]:
        network, wanted = self._network
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(self.seed, first))
            advance = partial(self.progress.advance, "synthesis", len(labels))
            tiles = inversion.synthesise(
                network, labels, self.kind.drawn, self.side, wanted, advance
            )
        return [self._write(tile, f"tile_{first + i}") for i, tile in enumerate(tiles)]

    def _write(self, pixels: np.ndarray, name: str) -> str:
        path = self.folder / f"{name}.png"
        self.folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        return str(path)

    def _write_sheets(self, tiles: Sequence[str], name: str) -> list[Settings]:
        generator, cells = np.random.default_rng(self.seed), math.prod(self.grid)
        count = max(math.ceil(SHOWINGS * len(tiles) / cells), LEAST_SHEETS)
        repeats = math.ceil(count * cells / len(tiles))
        rounds = [generator.permutation(tiles) for _ in range(repeats)]
        chosen = np.concatenate(rounds)[: count * cells].reshape(count, *self.grid).tolist()
        sheets = []
        for number, rows in enumerate(chosen):
            pixels = np.vstack([np.hstack([*map(mmcv.imread, row)]) for row in rows])
            height, width, _ = pixels.shape
            path = self._write(pixels, f"{name}_{number}")
            sheets.append(dict(img_path=path, height=height, width=width))
        return sheets

    def make(self, classes: Sequence[int]) -> tuple[list[str], dict[str, list[Settings]]]:
        """Return the tiles' files, and the data infos of ``train`` and ``held_out`` sheets.

        The two kinds of sheet share no tile.
        """
        labels, tiles = tile_labels(classes), []
        for first in range(0, len(labels), BATCH):
            write = partial(self._write_tiles, labels[first : first + BATCH], first)
            tiles += self.journal.entry(f"tiles_{first}", write)
        vars(self).pop("_network", None)
        parts = dict(held_out=tiles[: len(classes)], train=tiles[len(classes) :])
        return tiles, self.journal.entry(
            "sheets", lambda: {name: self._write_sheets(own, name) for name, own in parts.items()}
        )
