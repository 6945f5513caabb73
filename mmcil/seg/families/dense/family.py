"""Turns a stock encoder-decoder's config into a step's, and back."""

import math
from pathlib import Path
from typing import Any

import torch
from mmseg.registry import HOOKS, MODELS
from torch import Tensor

from mmcil.data import embeddings
from mmcil.engine.config.method import StepMethod, accepted_keys, part_class
from mmcil.engine.config.stock import as_list, batch_sizes
from mmcil.engine.family.base import FAMILIES
from mmcil.engine.task.base import Settings, StageContext
from mmcil.errors import InputError, check_choice, check_keys
from mmcil.labels import IGNORED
from mmcil.seg.families.base import SegmentorFamily
from mmcil.seg.families.dense.model import IncrementalSegmentor

STOCK_LOSS = "CrossEntropyLoss"
KEPT_KEYS = ("loss_weight", "loss_name", "class_weight", "avg_non_ignore")
STOCK_DEFAULTS = {"use_sigmoid": False, "use_mask": False, "reduction": "mean"}
STOCK_TEST_KEYS = ("mode", "crop_size", "stride")
STOCK_THRESHOLD = 0.3
HEADS = ("decode_head", "auxiliary_head")


def _step_weights(weights: object, key: str, context: StageContext) -> list[float]:
    """Pick the step's channels from one weight per class of the data set."""
    ids = list(context.classes.names)
    if not isinstance(weights, (list, tuple)) or len(weights) != len(ids):
        raise InputError(f"{key} must list {len(ids)} weights, one per class of the data set.")
    by_id = dict(zip(ids, weights, strict=True))
    return [by_id.get(class_id, 1.0) for class_id in context.step.outputs]


def _supervision(stock_loss: Settings, key: str, context: StageContext) -> Settings:
    """Return the method's supervision, with the weights of the loss that it replaces."""
    check_keys(stock_loss, ("type", "_scope_", *KEPT_KEYS, *STOCK_DEFAULTS), key)
    for name, default in STOCK_DEFAULTS.items():
        check_choice(f"{key}.{name}", stock_loss.get(name, default), (default,))
    chosen = context.method.supervision or dict(type="PixelCrossEntropyLoss")
    kept = {name: stock_loss[name] for name in KEPT_KEYS if name in stock_loss}
    if "loss_weight" in kept:
        chosen = {**chosen, "loss_weight": kept["loss_weight"] * chosen.get("loss_weight", 1)}
    return context.complete({**kept, **chosen}, MODELS, "supervision")


def _set_head(head: Settings, key: str, context: StageContext) -> None:
    check_choice(f"{key}.ignore_index", head.get("ignore_index", IGNORED), (IGNORED,))
    if head.pop("out_channels", None) not in (None, head.get("num_classes")):
        raise InputError(f"{key}.out_channels is not supported: each class needs a channel.")
    head["num_classes"] = len(context.step.outputs)
    losses = [{"type": STOCK_LOSS, **loss} for loss in as_list(head.get("loss_decode", {}))]
    if context.method.supervision and all(loss["type"] != STOCK_LOSS for loss in losses):
        raise InputError(
            f"{key}.loss_decode has no {STOCK_LOSS} for method.supervision to replace. "
            "Add one, or set method.supervision=None."
        )
    key = f"{key}.loss_decode"
    losses = [] if context.method.supervision is False else losses
    losses = [_supervision(x, key, context) if x["type"] == STOCK_LOSS else x for x in losses]
    for loss in losses:
        if loss.get("class_weight") is not None:
            loss["class_weight"] = _step_weights(
                loss["class_weight"], f"{key}.class_weight", context
            )
    head["loss_decode"] = losses


def _vectors(source: object, context: StageContext) -> Settings:
    """Return the keys that tell a part the step's class vectors."""
    if not isinstance(source, str):
        raise InputError("This method needs class vectors. Set embeddings to a file or hf://MODEL.")
    if context.smoke and not Path(source).is_file():
        source = embeddings.RANDOM
    vectors: Settings = dict(source=source, names=context.step.names)
    return dict(vectors=vectors, dimensions=embeddings.class_vectors(**vectors).shape[1])


def method_classes(method: StepMethod) -> list[Any]:
    """Return the classes of a stage's supervision, losses and hooks."""
    losses = [*as_list(method.supervision or None), *method.losses.values()]
    return [
        *(part_class(loss, MODELS, "method.losses") for loss in losses),
        *(part_class(hook, HOOKS, "method.hooks") for hook in method.hooks.values()),
    ]


def _set_classifier(settings: Settings, context: StageContext) -> None:
    model, source, method = settings["model"], settings.pop("embeddings", None), context.method
    if method.classifier:
        model["classifier"] = dict(method.classifier)
        if "step_index" in accepted_keys(
            part_class(method.classifier, MODELS, "method.classifier")
        ):
            model["classifier"]["step_index"] = index = context.step.index
            if "teacher" in model:
                model["teacher"]["model"]["classifier"] = {
                    **method.classifier,
                    "step_index": index - 1,
                }
    for part in (*as_list(model.get("classifier")), *model["losses"].values()):
        if "vectors" in accepted_keys(part_class(part, MODELS, "model")):
            part.update(_vectors(source, context))
    kind = (model.get("classifier") or {}).get("type", "LinearClassifier")
    for found in method_classes(method):
        needed = getattr(found, "classifier_type", kind)
        if needed != kind:
            raise InputError(
                f"{found.__name__} needs a base model with a {needed}, and this one has a {kind}. "
                f"Set method.classifier to {'None' if 'Linear' in needed else 'that type'}."
            )


def _make_head_stock(head: Settings, name: str, weights: dict[str, Tensor]) -> None:
    if (head.pop("out_channels", None) or head.get("num_classes")) == 1:
        # A sigmoid above a threshold is an arg-max against a constant.
        threshold = head.pop("threshold", None) or STOCK_THRESHOLD
        shift = {"weight": 0.0, "bias": math.log(threshold / (1 - threshold))}
        for kind in shift:
            if (row := weights.get(key := f"{name}.conv_seg.{kind}")) is not None:
                weights[key] = torch.cat([torch.zeros_like(row), row - shift[kind]])
        head["num_classes"] = 2
    weight = as_list(head.get("loss_decode") or {})[0].get("loss_weight", 1.0)
    head["loss_decode"] = dict(type=STOCK_LOSS, loss_weight=weight)
    for key in ("sampler", "ignore_index"):
        head.pop(key, None)


@FAMILIES.register_module()
class DenseFamily(SegmentorFamily):
    """Encoder-decoders whose heads return one map of logits. They learn by pixel losses."""

    summary = "EncoderDecoder, with one main head that returns one map of logits"
    model_class = IncrementalSegmentor
    teacher_keys = ("backbone", "neck", "decode_head", "classifier")
    inference_keys = ("classifier",)

    def accepts(self, model: Settings) -> bool:
        found = MODELS.get(str(model["type"])) or object
        return model["type"] == "EncoderDecoder" or issubclass(found, IncrementalSegmentor)

    def class_count(self, model: Settings) -> int:
        return model["decode_head"].get("out_channels") or model["decode_head"]["num_classes"]

    def set_class_count(self, model: Settings, count: int) -> None:
        for head in (head for name in HEADS for head in as_list(model.get(name))):
            head.pop("out_channels", None)
            # Only networks that do not train are resized here. Their losses might not fit.
            head.update(num_classes=count, loss_decode=[], sampler=None)

    def describe(self, model: Settings) -> Settings:
        return {"head": model["decode_head"]["type"]}

    def prepare_step(self, settings: Settings, context: StageContext) -> None:
        model = settings["model"]
        if model["type"] == "EncoderDecoder":
            model["type"] = IncrementalSegmentor.__name__
        for name in HEADS:
            for head in as_list(model.get(name)):
                _set_head(head, f"model.{name}", context)
        preprocessor = model.get("data_preprocessor") or {}
        if preprocessor.get("type") == "SegDataPreProcessor":
            padding = preprocessor.get("seg_pad_val", IGNORED)
            check_choice("model.data_preprocessor.seg_pad_val", padding, (IGNORED,))
            preprocessor["type"] = "BatchPreProcessor"
        model["test_cfg"] = {"mode": "whole", **(model.get("test_cfg") or {})}
        if model["test_cfg"].get("calibration"):
            model["test_cfg"]["seen_classes"] = len(context.step.outputs) - len(context.step.new)
        self.add_method(model, context)
        if context.step.shots and batch_sizes(settings)["norm_batch"] == 1:
            model["freeze_pooled_statistics"] = True
        _set_classifier(settings, context)

    def stock_config(self, model: Settings, weights: dict[str, Tensor]) -> Settings:
        check_choice("model.type", model["type"], ("EncoderDecoder", IncrementalSegmentor.__name__))
        model = super().stock_config(model, weights)
        for name in filter(model.get, HEADS):
            for number, head in enumerate(as_list(model[name])):
                _make_head_stock(head, name if head is model[name] else f"{name}.{number}", weights)
        (model.get("classifier") or {}).pop("vectors", None)
        test_cfg = model["test_cfg"] = {"mode": "whole", **(model.get("test_cfg") or {})}
        if not test_cfg.get("calibration"):
            test_cfg.pop("calibration", None)
        needs_mmcil = model.get("classifier") or test_cfg.keys() - STOCK_TEST_KEYS
        model["type"] = IncrementalSegmentor.__name__ if needs_mmcil else "EncoderDecoder"
        preprocessor = model.setdefault("data_preprocessor", {})
        if preprocessor.get("type") in (None, "BatchPreProcessor", "SegDataPreProcessor"):
            preprocessor.update(type="SegDataPreProcessor", seg_pad_val=IGNORED)
            if not preprocessor.get("size") and not preprocessor.get("size_divisor"):
                preprocessor["size_divisor"] = 1
        return model
