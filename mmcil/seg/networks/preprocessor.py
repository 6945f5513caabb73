"""Moves training batches as two byte tensors, and normalises them in one go."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from mmengine.structures import PixelData
from mmseg.models import SegDataPreProcessor
from mmseg.registry import MODELS
from torch import Tensor
from torch.utils.data import default_collate


@FUNCTIONS.register_module()
def collate_bytes(samples: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Stack equally sized images and their labels, which then cross processes as two buffers."""
    batch = pseudo_collate(samples)
    described = batch["data_samples"]
    if len({image.shape for image in batch["inputs"]}) == 1 and all(
        sample.keys() == ["gt_sem_seg"] for sample in described
    ):
        batch["inputs"] = default_collate(batch["inputs"])
        batch["labels"] = default_collate([sample.gt_sem_seg.data.byte() for sample in described])
        for sample in described:
            del sample.gt_sem_seg
    return batch


@MODELS.register_module()
class BatchPreProcessor(SegDataPreProcessor):
    """``SegDataPreProcessor`` without its loop over images, for batches of ``collate_bytes``.

    It takes ``(B, 3, H, W)`` images and ``(B, 1, H, W)`` labels, both as bytes.
    """

    def _needs_padding(self, images: Tensor) -> bool:
        sizes = zip(images.shape[2:], self.size or (0, 0), strict=True)
        return any(side < least or side % (self.size_divisor or 1) for side, least in sizes)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if "labels" not in data:
            return super().forward(data, training)
        images = data["inputs"].to(self.device, non_blocking=True)
        labels = data["labels"].to(self.device, non_blocking=True)
        samples = data["data_samples"]
        for sample, own_labels in zip(samples, labels, strict=True):
            sample.gt_sem_seg = PixelData(data=own_labels)
        if self.batch_augments is not None or self._needs_padding(images):
            return super().forward({"inputs": list(images), "data_samples": samples}, training)
        if self.channel_conversion and images.shape[1] == 3:
            images = images.flip(1)
        images = images.to(torch.float32, copy=True)
        if self._enable_normalize:
            images.sub_(self.mean).div_(self.std)
        return {"inputs": images, "data_samples": samples}
