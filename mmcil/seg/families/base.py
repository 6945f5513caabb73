"""What all families of segmentors share."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, ClassVar

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.family.base import Family
from mmcil.engine.family.step_model import StepModel
from mmcil.engine.family.stock_losses import StockLossModel
from mmcil.labels import IGNORED, UNLABELLED


class StepSegmentor(StepModel):
    """Mixin that scores batches of images whose sizes differ.

    Args:
        keep_logits: Whether predictions include full-size logits, as stock ones do.
        **kwargs: Arguments of :class:`~mmcil.engine.family.step_model.StepModel`.
    """

    scope = "mmseg"

    def __init__(self, keep_logits: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep_logits = keep_logits

    def test_step(self, data: dict[str, Any]) -> list[Any]:
        """Batch neighbouring images of equal size; the stock preprocessor demands one size."""
        pairs = zip(data["inputs"], data["data_samples"], strict=True)
        predictions = []
        for _, group in groupby(pairs, key=lambda pair: pair[0].shape):
            inputs, samples = map(list, zip(*group, strict=True))
            predictions += super().test_step({"inputs": inputs, "data_samples": samples})
        return predictions

    def val_step(self, data: dict[str, Any]) -> list[Any]:
        """Do the same as :meth:`test_step`."""
        return self.test_step(data)


@MODELS.register_module()
class StockLossSegmentor(StockLossModel, StepSegmentor):
    """Any stock segmentor, trained by its own losses on the labels that ``labeller`` returns."""

    def loss(self, inputs: Tensor, data_samples: Sequence[Any]) -> dict[str, Tensor]:
        """Return the stock losses of ``(B, 3, H, W)`` images."""
        labels = torch.cat([sample.gt_sem_seg.data for sample in data_samples])
        if self.labeller:
            labels = self.labeller(self, inputs, labels)
        labels = labels.masked_fill(labels == UNLABELLED, IGNORED)
        for sample, own in zip(data_samples, labels, strict=True):
            sample.gt_sem_seg.data = own[None]
        return super().loss(inputs, data_samples)


@MODELS.register_module()
class TeacherLabeller(nn.Module):
    """Gives the teacher's best class to each pixel of ``(B, H, W)`` labels that names no class.

    Args:
        has_background: Whether label 0 is background, which may hide any old class.
    """

    def __init__(self, has_background: bool = True) -> None:
        super().__init__()
        self.has_background = has_background

    @torch.no_grad()
    def forward(self, model: Any, images: Tensor, labels: Tensor) -> Tensor:
        shapes = dict.fromkeys(("ori_shape", "img_shape", "pad_shape"), images.shape[2:])
        logits = model.loaded_teacher(images).encode_decode(images, [shapes] * len(images))
        unnamed = (labels == UNLABELLED) | ((labels == 0) & self.has_background)
        return logits.argmax(1).to(labels.dtype).where(unnamed, labels)


class SegmentorFamily(Family):
    """The base class for a family of mmseg models. By default they train with their own losses."""

    scope = "mmseg"
    model_class: ClassVar[Any] = StockLossSegmentor
