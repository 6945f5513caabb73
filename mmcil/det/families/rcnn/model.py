"""A stock Faster or Mask R-CNN that can also learn from a frozen teacher."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import BBoxHead, FCNMaskHead, RPNHead, StandardRoIHead, TwoStageDetector
from mmdet.models.task_modules import MaxIoUAssigner
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from mmcil.det.crowded import ChunkedAssigner
from mmcil.det.families.rcnn.outputs import Outputs, first_stage, proposals, second_stage
from mmcil.engine.family.step_model import StepModel
from mmcil.engine.speed.frozen_layers import Maps
from mmcil.engine.speed.precision import keep_float32
from mmcil.errors import InputError, check_count

SUPPORTED = (
    "FasterRCNN and MaskRCNN, with any backbone and neck, an RPNHead, a StandardRoIHead, "
    "a softmax BBoxHead or ConvFCBBoxHead, and an FCNMaskHead"
)


def _objection(detector: Any) -> str | None:
    rpn, roi_head = getattr(detector, "rpn_head", None), getattr(detector, "roi_head", None)
    if rpn is None or type(rpn) is not RPNHead or not rpn.use_sigmoid_cls:
        return "model.rpn_head is not a sigmoid RPNHead"
    if roi_head is None or type(roi_head) is not StandardRoIHead:
        return f"model.roi_head is a {type(roi_head).__name__}"
    boxes = roi_head.bbox_head
    if not isinstance(boxes, BBoxHead) or not (boxes.with_cls and boxes.with_reg):
        return f"model.roi_head.bbox_head is a {type(boxes).__name__} without fc_cls and fc_reg"
    if boxes.custom_cls_channels or getattr(boxes.loss_cls, "use_sigmoid", False):
        return "model.roi_head.bbox_head.loss_cls is not a softmax over classes and background"
    if roi_head.with_mask and type(roi_head.mask_head) is not FCNMaskHead:
        return f"model.roi_head.mask_head is a {type(roi_head.mask_head).__name__}"
    return None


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

    scope = "mmdet"

    def __init__(self, best_proposals: int = 128, distilled_rois: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network_config["type"] = "FasterRCNN"
        check_count("model.best_proposals", best_proposals)
        check_count("model.distilled_rois", distilled_rois)
        self.best_proposals, self.distilled_rois = best_proposals, distilled_rois
        self._distils_masks = any(loss.needs_masks for loss in self.losses.values())
        self._distils_rois = any(loss.needs_rois for loss in self.losses.values())
        if self._distils_masks and not self.with_mask:
            raise InputError("Mask distillation needs a mask head. Use MaskRCNN, or drop the loss.")

    def adopt_heads(self) -> None:
        if objection := _objection(self):
            raise InputError(
                f"The detector cannot learn incrementally: {objection}. Use {SUPPORTED}."
            )
        rpn, boxes = self.rpn_head, self.roi_head.bbox_head
        masks = [self.roi_head.mask_head.conv_logits] if self.with_mask else []
        for layer in (rpn.rpn_cls, rpn.rpn_reg, boxes.fc_cls, boxes.fc_reg, *masks):
            keep_float32(layer)
        if type(getattr(rpn, "assigner", None)) is MaxIoUAssigner:
            rpn.assigner = ChunkedAssigner(rpn.assigner)

    def probe(self, image: Tensor) -> Sequence[Tensor]:
        whole = image.new_tensor([[0, 0, 0, image.shape[3], image.shape[2]]])
        outputs = second_stage(self, first_stage(self, image), whole, self.with_mask)
        masks = [outputs.masks] if self.with_mask else []
        return [*outputs.features, *outputs.objectness, outputs.logits, *masks]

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
        images, samples = self.in_memory_layout(batch_inputs), batch_data_samples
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
            first = first_stage(self, self.in_memory_layout(batch_inputs))
            found = proposals(self, first, batch_data_samples, self.test_cfg.rpn)
            results = self.roi_head.predict(first.features, found, batch_data_samples, rescale)
        return self.add_pred_to_datasample(batch_data_samples, results)
