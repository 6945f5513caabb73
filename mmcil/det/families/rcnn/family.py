"""Turns a stock detector config into one step's model config."""

from mmdet.registry import MODELS

from mmcil.det.families.rcnn.model import IncrementalDetector
from mmcil.det.heads import SUPPORTED
from mmcil.det.teacher import NETWORK_KEYS, set_classes
from mmcil.engine.config.method import part_class
from mmcil.engine.family.step_model import add_method
from mmcil.engine.task.base import Settings, StageContext
from mmcil.errors import InputError, check_choice, check_keys

SMOKE_ROIS = 8


def _set_supervision(head: Settings, context: StageContext) -> None:
    key, stock_loss = "model.roi_head.bbox_head.loss_cls", head.get("loss_cls") or {}
    if stock_loss.get("class_weight") is not None:
        raise InputError(f"{key}.class_weight is not supported: the classes change. Remove it.")
    if chosen := context.method.supervision:
        check_keys(stock_loss, ("type", "use_sigmoid", "loss_weight"), key)
        for name, default in (("type", "CrossEntropyLoss"), ("use_sigmoid", False)):
            check_choice(f"{key}.{name}", stock_loss.get(name, default), (default,))
        weight = stock_loss.get("loss_weight", 1.0) * chosen.get("loss_weight", 1.0)
        head["loss_cls"] = context.complete(
            {**chosen, "loss_weight": weight}, MODELS, "supervision"
        )


def _shrink_for_smoke(model: Settings) -> None:
    model["train_cfg"]["rcnn"]["sampler"]["num"] = model["distilled_rois"] = SMOKE_ROIS
    model["test_cfg"]["rpn"]["max_per_img"] = model["test_cfg"]["rcnn"]["max_per_img"] = SMOKE_ROIS


def specialise_model(model: Settings, context: StageContext) -> None:
    """Size the heads for the step, and give the model the method's losses and its teacher."""
    if model.get("type") in ("FasterRCNN", "MaskRCNN"):
        model["type"] = IncrementalDetector.__name__
    roi_head = model.get("roi_head") or {}
    if not issubclass(part_class(model, MODELS, "model"), IncrementalDetector):
        raise InputError(f"model.type={model['type']} cannot learn incrementally. {SUPPORTED}")
    if not isinstance(roi_head.get("bbox_head"), dict):
        raise InputError(f"model.roi_head must have one bbox_head. {SUPPORTED}")
    if context.method.classifier or context.method.labeller or context.method.supervision is False:
        raise InputError(
            "method.classifier, method.labeller and method.supervision=False are for segmentors."
        )
    set_classes(roi_head, len(context.step.outputs))
    _set_supervision(roi_head["bbox_head"], context)
    if model["speed"]["compile_network"] == "auto":
        model["speed"]["compile_network"] = False  # Each batch has its own size.
    if context.smoke:
        _shrink_for_smoke(model)
    add_method(model, context, NETWORK_KEYS)
