"""Pictures of image, truth and prediction."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmseg.registry import HOOKS
from PIL import Image
from torch import Tensor

from mmcil.data.pictures import label_image
from mmcil.engine.run.previews import Preview, PreviewHook, thumbnail, with_inputs
from mmcil.labels import IGNORED

LEAST_SHARE = 0.02


def coloured(labels: Tensor, palette: Sequence[Sequence[int]]) -> np.ndarray:
    """Paint ``(1, H, W)`` labels as an RGB array. Ignored pixels are light grey."""
    return np.asarray(label_image(labels[0].cpu().numpy(), palette).convert("RGB"))


@HOOKS.register_module()
class PredictionPictureHook(Hook):
    """Saves each test image beside its truth and prediction, as they were scored.

    Args:
        folder: Where the PNG files go, named after the images.
    """

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        palette = runner.test_dataloader.dataset.metainfo["palette"]
        for bgr, sample in with_inputs(data_batch, outputs):
            maps = [coloured(x.data, palette) for x in (sample.gt_sem_seg, sample.pred_sem_seg)]
            image = Image.fromarray(bgr.byte().flip(0).permute(1, 2, 0).numpy())
            panels = np.hstack([np.asarray(image.resize(maps[0].shape[1::-1])), *maps])
            Image.fromarray(panels).save(self.folder / f"{Path(sample.img_path).stem}.png")


@HOOKS.register_module()
class StepPreviewHook(PreviewHook):
    """Scores each class that covers a fiftieth of an image by its IoU in the thumbnails."""

    def preview(self, sample: Any) -> Preview:
        truth, predicted = (
            thumbnail(part.data[0].byte().cpu().numpy())
            for part in (sample.gt_sem_seg, sample.pred_sem_seg)
        )
        known, clear = truth != IGNORED, 0 if self.has_background else IGNORED
        hits, truths, claims = (
            np.bincount(labels, minlength=len(self.names))
            for labels in (truth[truth == predicted], truth[known], predicted[known])
        )
        large = np.flatnonzero(truths >= LEAST_SHARE * truth.size).tolist()
        large = [c for c in large if c != clear]
        scores = {c: float(100 * hits[c] / (truths[c] + claims[c] - hits[c])) for c in large}
        return Preview(self.drawn(truth, clear), self.drawn(predicted, clear), scores)
