"""Turns a stock Faster or Mask R-CNN's config into a step's, and back."""

from typing import Any

from mmdet.registry import MODELS
from torch import Tensor

from mmcil.det.families.base import DetectorFamily
from mmcil.det.families.rcnn.model import SUPPORTED, IncrementalDetector
from mmcil.engine.family.base import FAMILIES
from mmcil.engine.task.base import Settings, StageContext
from mmcil.errors import InputError, check_choice, check_keys

STOCK_TYPES = ("FasterRCNN", "MaskRCNN")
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


@FAMILIES.register_module()
class RCNNFamily(DetectorFamily):
    """Two-stage detectors with one box head. They learn by distillation on the teacher's RoIs."""

    summary = SUPPORTED
    model_class = IncrementalDetector
    teacher_keys = ("backbone", "neck", "rpn_head", "roi_head", "test_cfg")

    def accepts(self, model: Settings) -> bool:
        found = MODELS.get(str(model["type"])) or object
        known = model["type"] in STOCK_TYPES or issubclass(found, IncrementalDetector)
        return known and isinstance((model.get("roi_head") or {}).get("bbox_head"), dict)

    def class_count(self, model: Settings) -> int:
        return model["roi_head"]["bbox_head"]["num_classes"]

    def set_class_count(self, model: Settings, count: int) -> None:
        for name in filter(model["roi_head"].get, ("bbox_head", "mask_head")):
            model["roi_head"][name]["num_classes"] = count

    def labels_needed(self, model: Settings) -> str:
        return "object_masks" if model["roi_head"].get("mask_head") else "boxes"

    def describe(self, model: Settings) -> Settings:
        return {**super().describe(model), "head": model["roi_head"]["bbox_head"]["type"]}

    def raise_threshold(self, network: Any, score: float) -> None:
        settings = network.roi_head.test_cfg
        settings["score_thr"] = max(settings["score_thr"], score)

    def prepare_step(self, settings: Settings, context: StageContext) -> None:
        model, method = settings["model"], context.method
        if model["type"] in STOCK_TYPES:
            model["type"] = IncrementalDetector.__name__
        if method.classifier or method.labeller or method.supervision is False:
            raise InputError(
                "An R-CNN takes no method.classifier, method.labeller or method.supervision=False."
            )
        self.set_class_count(model, len(context.step.outputs))
        _set_supervision(model["roi_head"]["bbox_head"], context)
        if model["speed"]["compile_network"] == "auto":
            model["speed"]["compile_network"] = False  # Each batch has its own size.
        if context.smoke:
            _shrink_for_smoke(model)
        self.add_method(model, context)

    def stock_config(self, model: Settings, weights: dict[str, Tensor]) -> Settings:
        check_choice("model.type", model["type"], (*STOCK_TYPES, IncrementalDetector.__name__))
        model = super().stock_config(model, weights)
        head = model["roi_head"]["bbox_head"]
        loss = head.get("loss_cls") or {}
        loss.pop("class_weight", None)
        if getattr(MODELS.get(loss.get("type", "")), "__module__", "").startswith("mmcil."):
            head["loss_cls"] = dict(type="CrossEntropyLoss", loss_weight=loss.get("loss_weight", 1))
        model["type"] = STOCK_TYPES[self.labels_needed(model) == "object_masks"]
        model.setdefault("train_cfg", None)
        return model
