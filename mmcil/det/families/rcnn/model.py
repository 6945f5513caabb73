"""A stock Faster or Mask R-CNN that can also learn from a frozen teacher."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.models import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmcil.det.families.rcnn.outputs import Outputs, first_stage, proposals, second_stage
from mmcil.det.heads import adopt_heads
from mmcil.det.teacher import Teacher
from mmcil.engine.family.step_model import StepModel
from mmcil.engine.speed.frozen_layers import Maps
from mmcil.errors import InputError, check_count


@MODELS.register_module()
class IncrementalDetector(StepModel, TwoStageDetector):
    """A two-stage detector with the stock parameter names, further losses and a teacher.

    It takes ``(B, 3, H, W)`` images. Its losses add up to Eq. 3.13, or with masks Eq. 3.18; stock
    mmdet supplies Eq. 3.10, 3.11 and 3.17.

    Both networks pool the distilled RoIs from their own features. Ground truth plays no part.

    Args:
        best_proposals: How many of the teacher's proposals per image may be distilled.
        distilled_rois: How many of those are drawn, uniformly and without replacement.
        **kwargs: Arguments of :class:`~mmcil.engine.family.step_model.StepModel` and of
            ``TwoStageDetector``.
    """

    def __init__(self, best_proposals: int = 128, distilled_rois: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("model.best_proposals", best_proposals)
        check_count("model.distilled_rois", distilled_rois)
        self.best_proposals, self.distilled_rois = best_proposals, distilled_rois
        self._distils_masks = any(loss.needs_masks for loss in self.losses.values())
        self._distils_rois = any(loss.needs_rois for loss in self.losses.values())
        if self._distils_masks and not self.with_mask:
            raise InputError("Mask distillation needs a mask head. Use MaskRCNN, or drop the loss.")

    def adopt_heads(self) -> None:
        adopt_heads(self)

    def build_teacher(self, model: Mapping[str, Any], checkpoint: str) -> nn.Module:
        return Teacher(model, checkpoint)

    @torch.no_grad()
    def teacher_outputs(
        self, images: Tensor, samples: Sequence[Any], frozen: Maps | None = None
    ) -> tuple[Outputs, Tensor | None]:
        """Run the teacher. Return its outputs, and the RoIs that it chose if a loss needs any."""
        teacher = self.loaded_teacher(images)
        with self.speed.autocast(images.device):
            outputs = first_stage(teacher, images, frozen)
            if not self._distils_rois:
                return outputs, None
            settings = ConfigDict(teacher.test_cfg.rpn, max_per_img=self.best_proposals)
            best = [found.bboxes for found in proposals(teacher, outputs, samples, settings)]
            rois = bbox2roi([b[torch.randperm(len(b))[: self.distilled_rois]] for b in best])
            return second_stage(teacher, outputs, rois, self._distils_masks), rois

    def loss(self, batch_inputs: Tensor, batch_data_samples: Sequence[Any]) -> dict[str, Any]:
        images, samples = self.laid_out(batch_inputs), batch_data_samples
        frozen, teacher, rois = None, None, None
        if self.needs_teacher:
            frozen = self.shared_maps(images)
            teacher, rois = self.teacher_outputs(images, samples, frozen)
        with self.speed.autocast(images.device):
            student = first_stage(self, images, frozen)
            values = self._stock_losses(student, samples)
            if rois is not None:
                student = second_stage(self, student, rois, self._distils_masks)
        for name, loss in self.losses.items():
            values[f"loss_{name}"] = loss(student, teacher, samples)
        return values

    def _stock_losses(self, first: Outputs, samples: Sequence[Any]) -> dict[str, Any]:
        objects = [
            InstanceData(bboxes=truth.bboxes, labels=torch.zeros_like(truth.labels))
            for truth in (sample.gt_instances for sample in samples)
        ]
        rpn_losses = self.rpn_head.loss_by_feat(
            first.objectness,
            first.anchor_deltas,
            objects,
            [sample.metainfo for sample in samples],
            [sample.get("ignored_instances") for sample in samples],
        )
        settings = self.train_cfg.get("rpn_proposal", self.test_cfg.rpn)
        found = proposals(self, first, samples, settings)
        # Without any RoI stock leaves these out, but every process must report the same keys.
        nothing = self.roi_head.bbox_head.fc_cls(
            first.objectness[0].new_zeros(0, self.roi_head.bbox_head.fc_cls.in_features)
        ).sum()
        defaults = {"loss_cls": nothing, "acc": nothing.detach()}
        return {**rpn_losses, **defaults, **self.roi_head.loss(first.features, found, samples)}

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[Any], rescale: bool = True
    ) -> list[Any]:
        with self.speed.autocast(batch_inputs.device):
            first = first_stage(self, self.laid_out(batch_inputs))
            found = proposals(self, first, batch_data_samples, self.test_cfg.rpn)
            results = self.roi_head.predict(first.features, found, batch_data_samples, rescale)
        return self.add_pred_to_datasample(batch_data_samples, results)
