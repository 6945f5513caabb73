"""Keeps thumbnails of what an evaluation predicted, so that a report needs no model or data."""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import cv2
import numpy as np
from mmengine.dist import gather_object, get_world_size, is_main_process
from mmengine.hooks import Hook
from PIL import Image
from torch import Tensor

from mmcil.data.pictures import label_image
from mmcil.engine.task.base import Settings
from mmcil.files import FORMAT, read_record, write_json
from mmcil.labels import IGNORED

SIDE = 160
MOST_IMAGES = 2000
PHOTOS = 12


class Preview(NamedTuple):
    """One image's truth and prediction as drawings, and a percentage for each class it shows."""

    truth: Settings
    prediction: Settings
    scores: dict[int, float]


def with_inputs(batch: Settings, outputs: Sequence[Any]) -> Iterator[tuple[Tensor, Any]]:
    """Pair each prediction with its ``(3, H, W)`` BGR input."""
    inputs = batch["inputs"]
    # With test-time augmentation there is one list of images per view.
    return zip(inputs if isinstance(inputs[0], Tensor) else inputs[0], outputs, strict=True)


def thumbnail(pixels: np.ndarray, interpolation: int = cv2.INTER_NEAREST_EXACT) -> np.ndarray:
    """Shrink ``(H, W, ...)`` pixels to at most ``SIDE`` a side."""
    scale = min(SIDE / max(pixels.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=interpolation)


def _encoded(image: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


class PreviewHook(Hook, ABC):
    """Writes every image's drawings, and the photos of the images whose scores fell the most.

    Args:
        path: The JSON file to write.
        previous: The file that the previous step wrote.
    """

    def __init__(self, path: str, previous: str | None = None) -> None:
        self.path, self.previous = Path(path), previous and Path(previous)
        self.images: dict[str, Settings] = {}

    @abstractmethod
    def preview(self, sample: Any) -> Preview:
        """Describe one prediction."""

    def drawn(self, labels: np.ndarray, clear: int = IGNORED) -> Settings:
        """Return a thumbnail of labels as a drawing, in which ``clear`` is transparent."""
        last = len(self.palette)  # A short palette keeps the file small.
        image = label_image(np.minimum(labels, last), self.palette)
        image.putpalette((image.getpalette() or [])[: 3 * last + 3])
        shown = [c for _, c in image.getcolors() or () if c not in (last, clear)]
        return dict(labels=_encoded(image, "PNG", transparency=min(clear, last)), shown=shown)

    def before_test(self, runner: Any) -> None:
        metainfo = runner.test_dataloader.dataset.metainfo
        self.names, self.palette = metainfo["classes"], metainfo["palette"]
        self.has_background = runner.test_dataloader.dataset.step.background is not None

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        for image, sample in with_inputs(data_batch, outputs):
            if len(self.images) * get_world_size() < MOST_IMAGES:
                truth, prediction, scores = self.preview(sample)
                photo = thumbnail(image.byte().permute(1, 2, 0).numpy(), cv2.INTER_AREA)
                self.images["/".join(Path(sample.img_path).parts[-2:])] = dict(
                    truth=truth,
                    prediction=prediction,
                    scores={self.names[c]: round(score, 1) for c, score in scores.items()},
                    photo=photo,
                )

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        shares = gather_object(self.images)
        if not is_main_process():
            return
        images = {name: found for share in shares for name, found in share.items()}
        images = {name: images[name] for name in sorted(images)}
        earlier = read_record(self.previous) if self.previous and self.previous.exists() else {}
        for name, found in images.items():
            scores = found.pop("scores")
            best = earlier.get("images", {}).get(name, {}).get("best", {})
            drops = [(best.get(c, score) - score, c) for c, score in scores.items()]
            drop, found["worst"] = max(drops, default=(0, None))
            found["rank"] = [max(drop, 0), 100 - fmean(scores.values()) if scores else 0]
            found["best"] = best | {c: max(score, best.get(c, 0)) for c, score in scores.items()}
        ranked = sorted(images.values(), key=lambda found: found["rank"], reverse=True)
        for position, found in enumerate(ranked):
            photo = Image.fromarray(found.pop("photo")[..., ::-1])
            if position < PHOTOS:
                found["photo"] = _encoded(photo, "JPEG", quality=90)
                found["aspect"] = photo.width / photo.height
        legend = list(zip(self.names, self.palette, strict=True))
        write_json(self.path, dict(format=FORMAT, legend=legend, images=images), indent=None)
