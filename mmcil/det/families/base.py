"""What all families of detectors share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.family.base import Family
from mmcil.engine.family.stock_losses import StockLossModel
from mmcil.engine.task.base import Settings


@MODELS.register_module()
class StockLossDetector(StockLossModel):
    """Any stock detector, trained by its own losses on the objects that ``labeller`` returns."""

    scope = "mmdet"

    def loss(self, batch_inputs: Tensor, batch_data_samples: Sequence[Any]) -> dict[str, Any]:
        """Return the stock losses of ``(B, 3, H, W)`` images."""
        if self.labeller:
            batch_data_samples = self.labeller(self, batch_inputs, batch_data_samples)
        return super().loss(batch_inputs, batch_data_samples)


@MODELS.register_module()
class TeacherLabeller(nn.Module):
    """Adds the teacher's confident detections to each data sample's true boxes.

    Args:
        least_score: Detections with a lower score are dropped.
        most_overlap: So are those with a higher IoU with a true box, which they mistake.
    """

    def __init__(self, least_score: float = 0.4, most_overlap: float = 0.5) -> None:
        super().__init__()
        self.least_score, self.most_overlap = least_score, most_overlap

    @torch.no_grad()
    def forward(self, model: Any, images: Tensor, samples: Sequence[Any]) -> Sequence[Any]:
        blank = [DetDataSample(metainfo=sample.metainfo) for sample in samples]
        predicted = model.loaded_teacher(images).predict(images, blank, rescale=False)
        for sample, prediction in zip(samples, predicted, strict=True):
            truth, found = sample.gt_instances, prediction.pred_instances
            mistaken = (bbox_overlaps(found.bboxes, truth.bboxes) > self.most_overlap).any(1)
            found = found[(found.scores >= self.least_score) & ~mistaken]
            sample.gt_instances = InstanceData(
                bboxes=torch.cat([truth.bboxes, found.bboxes]),
                labels=torch.cat([truth.labels, found.labels]),
            )
        return samples


class DetectorFamily(Family):
    """The base class for a family of mmdet models. By default they train with their own losses."""

    scope = "mmdet"
    model_class: ClassVar[Any] = StockLossDetector

    def describe(self, model: Settings) -> Settings:
        necks = nested_dicts(model.get("neck"))
        return {"neck": next(necks, {}).get("type"), **super().describe(model)}

    def raise_threshold(self, network: Any, score: float) -> None:
        """Let a built network skip the work on detections that will be dropped anyway."""
