"""Turns a stock model config into one step's model config."""

from pathlib import Path
from typing import Any

from mmseg.registry import HOOKS, MODELS

from mmcil.data import embeddings
from mmcil.engine.config.method import StepMethod, accepted_keys, part_class
from mmcil.engine.config.stock import as_list, batch_sizes
from mmcil.engine.family.step_model import add_method
from mmcil.engine.task.base import Settings, StageContext
from mmcil.errors import InputError, check_choice, check_keys
from mmcil.labels import IGNORED
from mmcil.seg.families.dense.model import IncrementalSegmentor
from mmcil.seg.teacher import NETWORK_KEYS

STOCK_LOSS = "CrossEntropyLoss"
KEPT_KEYS = ("loss_weight", "loss_name", "class_weight", "avg_non_ignore")
STOCK_DEFAULTS = {"use_sigmoid": False, "use_mask": False, "reduction": "mean"}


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
        part_class(method.classifier, MODELS, "method.classifier")
        model["classifier"] = dict(method.classifier)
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


def specialise_model(settings: Settings, context: StageContext) -> None:
    """Size the heads for the step, and give the model the method's parts and its teacher."""
    model = settings["model"]
    if model.get("type") == "EncoderDecoder":
        model["type"] = IncrementalSegmentor.__name__
    if not issubclass(part_class(model, MODELS, "model"), IncrementalSegmentor):
        raise InputError(
            f"model.type={model['type']} cannot learn classes incrementally: it does not have one "
            "main head with one map of logits. Use EncoderDecoder."
        )
    for name in ("decode_head", "auxiliary_head"):
        for head in as_list(model.get(name)):
            _set_head(head, f"model.{name}", context)
    preprocessor = model.get("data_preprocessor") or {}
    if preprocessor.get("type") == "SegDataPreProcessor":
        check_choice(
            "model.data_preprocessor.seg_pad_val",
            preprocessor.get("seg_pad_val", IGNORED),
            (IGNORED,),
        )
        preprocessor["type"] = "BatchPreProcessor"
    model["test_cfg"] = {"mode": "whole", **(model.get("test_cfg") or {})}
    if model["test_cfg"].get("calibration"):
        model["test_cfg"]["seen_classes"] = len(context.step.outputs) - len(context.step.new)
    if context.method.labeller:
        model["labeller"] = context.complete(context.method.labeller, MODELS, "labeller")
    add_method(model, context, NETWORK_KEYS)
    if context.step.shots and batch_sizes(settings)["norm_batch"] == 1:
        model["freeze_pooled_statistics"] = True
    _set_classifier(settings, context)
