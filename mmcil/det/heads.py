"""What a detector's heads must be like, so that mmcil can grow and distil them."""

from typing import Any

from mmdet.models import BBoxHead, FCNMaskHead, RPNHead, StandardRoIHead
from mmdet.models.task_modules import MaxIoUAssigner

from mmcil.det.crowded import ChunkedAssigner
from mmcil.engine.speed.precision import keep_float32
from mmcil.errors import InputError

SUPPORTED = (
    "The supported detectors are FasterRCNN and MaskRCNN, with any backbone and neck, an RPNHead, "
    "a StandardRoIHead, a softmax BBoxHead or ConvFCBBoxHead, and an FCNMaskHead."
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


def adopt_heads(detector: Any) -> None:
    """Refuse a detector outside the contract, and keep an accepted one's outputs in float32."""
    if objection := _objection(detector):
        raise InputError(f"The detector cannot learn incrementally: {objection}. {SUPPORTED}")
    rpn, boxes = detector.rpn_head, detector.roi_head.bbox_head
    masks = [detector.roi_head.mask_head.conv_logits] if detector.with_mask else []
    for layer in (rpn.rpn_cls, rpn.rpn_reg, boxes.fc_cls, boxes.fc_reg, *masks):
        keep_float32(layer)
    if type(getattr(rpn, "assigner", None)) is MaxIoUAssigner:
        rpn.assigner = ChunkedAssigner(rpn.assigner)
