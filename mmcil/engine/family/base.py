"""The base class of families, and the choice of one for a model config."""

import copy
import inspect
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, ClassVar

import torch
from mmengine import ConfigDict, Registry
from mmengine.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.config.method import method_key, part_class
from mmcil.engine.config.stock import clear_pretrained, nested_dicts
from mmcil.engine.family.axes import ClassAxes, find_axis
from mmcil.engine.task.base import Settings, StageContext
from mmcil.engine.training.normalisation import NORMALISATIONS
from mmcil.errors import InputError, check_choice

FAMILIES = Registry("family", scope="mmcil")
"""A model belongs to the family that was registered last among those that accept it."""

PROBED_CLASSES = 3
"""With fewer classes, some heads switch to a form for binary problems."""


class Family:
    """All that mmcil knows about one kind of network.

    A subclass must define :meth:`accepts`. The other methods serve any stock model that is sized
    by ``num_classes`` keys. Each ``model`` argument is a model config as plain dicts.

    Attributes:
        scope: ``mmseg`` or ``mmdet``.
        summary: Names the family's models, in the message that refuses another model.
        model_class: The registered :class:`StepModel` that trains them.
        anchor_major: Patterns of the tensors that list all classes for one anchor before the
            next anchor. In any other tensor, all of a class's rows lie together.
        teacher_keys: The keys of a model config that a teacher needs. By default, all.
        inference_keys: Those arguments of ``model_class`` that predictions depend on.
    """

    scope: ClassVar[str]
    summary: ClassVar[str] = ""
    model_class: ClassVar[Any] = None
    anchor_major: ClassVar[tuple[str, ...]] = ()
    teacher_keys: ClassVar[tuple[str, ...] | None] = None
    inference_keys: ClassVar[tuple[str, ...]] = ()

    def accepts(self, model: Settings) -> bool:
        """Return whether a config is of this family's kind."""
        raise NotImplementedError

    def _sized_parts(self, model: Settings) -> list[Settings]:
        heads = {key: part for key, part in model.items() if key != "backbone"}
        return [part for part in (model, *nested_dicts(heads)) if "num_classes" in part]

    def class_count(self, model: Settings) -> int:
        """Return how many classes a config is for."""
        if not (parts := self._sized_parts(model)):
            raise InputError("The model's config has no num_classes. Set it in the head.")
        return max(part["num_classes"] for part in parts)

    def set_class_count(self, model: Settings, count: int) -> None:
        """Make a config one for ``count`` classes."""
        before = self.class_count(model)
        for part in self._sized_parts(model):
            if part["num_classes"] == before:  # A class-agnostic part has its own, smaller count.
                part["num_classes"] = count

    def labels_needed(self, model: Settings) -> str:
        """Return what training needs: ``masks``, ``boxes`` or ``object_masks``."""
        return "masks" if self.scope == "mmseg" else "boxes"

    def describe(self, model: Settings) -> Settings:
        """Return what a result's protocol says about the network, besides its backbone."""
        return {"head": self._sized_parts(model)[0].get("type")}

    def prepare_step(self, settings: Settings, context: StageContext) -> None:
        """Turn ``settings["model"]`` into the model that trains in one step, in place."""
        model, method = settings["model"], context.method
        if method.losses or method.classifier or method.supervision is not None:
            raise InputError(
                f"{type(self).__name__} trains with the model's own losses, so it takes no "
                "method.losses, method.supervision or method.classifier. To keep the old "
                "classes, set method.labeller=dict(type='TeacherLabeller')."
            )
        self.set_class_count(model, len(context.step.outputs))
        model.update(self._as_trainable(model))
        self.add_method(model, context)

    def add_method(self, model: Settings, context: StageContext) -> None:
        """Give a step's model config the method's parts, and the previous step's network."""
        method = context.method
        model["losses"] = {
            name: context.complete(loss, MODELS, f"losses.{name}")
            for name, loss in method.losses.items()
        }
        if method.labeller:
            model["labeller"] = context.complete(method.labeller, MODELS, "labeller")
        if method.normalisation:
            key = f"{method_key(context.step.index)}.normalisation"
            check_choice(key, method.normalisation, NORMALISATIONS)
            model["normalisation"] = method.normalisation
        if method.trainable:
            model["trainable"] = method.trainable
        if context.previous_model is not None:
            previous = self.teacher_config(context.previous_model)
            losses = [part_class(loss, MODELS, "loss") for loss in model["losses"].values()]
            late = any(getattr(loss, "teacher_starts_the_stage", False) for loss in losses)
            checkpoint = context.start_from if late else context.previous_checkpoint
            model["teacher"] = {"checkpoint": str(checkpoint), "model": previous}

    def teacher_config(self, model: Mapping[str, Any]) -> Settings:
        """Return the part of a config that a teacher is built from."""
        keys = self.teacher_keys or model.keys()
        config = ConfigDict({k: v for k, v in self._network(model).items() if k in keys}).to_dict()
        clear_pretrained(config)
        return config

    def _network(self, model: Mapping[str, Any]) -> Settings:
        """Copy a config without the arguments that ``model_class`` adds for training."""
        added = {
            name
            for base in getattr(self.model_class, "__mro__", ())
            if hasattr(base, "loaded_teacher") and "__init__" in vars(base)
            for name in inspect.signature(base.__init__).parameters
        }
        kept = {k: v for k, v in model.items() if k not in added or k in self.inference_keys}
        return copy.deepcopy(
            kept | ({"type": model["stock_type"]} if "stock_type" in model else {})
        )

    def _as_trainable(self, model: Settings) -> Settings:
        """Return the keys that make a config build ``model_class``."""
        return self.model_class.wrapping(model.get("type")) if self.model_class else {}

    def stock_config(self, model: Settings, weights: dict[str, Tensor]) -> Settings:
        """Return the config of the stock model that predicts the same, and adapt ``weights``."""
        return self._network(model)

    def build(self, model: Mapping[str, Any], classes: int | None = None, **keys: Any) -> Any:
        """Build a config's network with no method, for ``classes`` classes if those are given."""
        config = self._network(model)
        clear_pretrained(config)
        if classes is not None:
            self.set_class_count(config, classes)
        config.update(self._as_trainable(config), **keys)
        # Building draws random numbers, which must not shift a resumed run's dropout.
        with torch.random.fork_rng(devices=[]), MODELS.switch_scope_and_registry(self.scope):
            return MODELS.build(ConfigDict(config))

    def class_axes(self, model: Mapping[str, Any]) -> ClassAxes:
        """Find the class-dependent tensors, by building the heads for two numbers of classes."""
        fewer, more = (
            self.build(model, classes, backbone=dict(type=nn.Identity)).state_dict()
            for classes in (PROBED_CLASSES, PROBED_CLASSES + 1)
        )
        return {
            key: find_axis(key, tensor, more[key], PROBED_CLASSES, self._is_anchor_major(key))
            for key, tensor in fewer.items()
            if tensor.shape != more[key].shape
        }

    def _is_anchor_major(self, key: str) -> bool:
        return any(fnmatchcase(key, pattern) for pattern in self.anchor_major)


class _Unknown(Family):
    """Grows a stock model that no family accepts, where the order of its rows is beyond doubt."""

    def __init__(self, scope: str) -> None:
        vars(self)["scope"] = scope

    def class_axes(self, model: Mapping[str, Any]) -> ClassAxes:
        return {key: axis for key, axis in super().class_axes(model).items() if axis.rows == 1}


def find_family(model: Mapping[str, Any], scope: str, or_unknown: bool = False) -> Family:
    """Return the family of a model config, or refuse the model."""
    stock = {**model, "type": model.get("stock_type", model.get("type"))}
    families = [found() for found in FAMILIES.module_dict.values() if found.scope == scope]
    for family in reversed(families):
        if family.accepts(stock):
            return family
    if or_unknown:
        return _Unknown(scope)
    known = "; ".join(family.summary or type(family).__name__ for family in families)
    raise InputError(
        f"model.type={stock['type']} cannot learn classes incrementally, since no family accepts "
        f"its config. Use one of these, or register a family: {known}."
    )
