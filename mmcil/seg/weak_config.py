"""Gives a stage of points, scribbles or tags its data set, and checks that its parts fit."""

from pathlib import Path
from typing import Any

from mmcil.engine.task.base import Settings, StageContext
from mmcil.errors import InputError
from mmcil.seg.data.weak_dataset import EVEN_PRIOR
from mmcil.seg.families.dense.family import method_classes

PSEUDO_MASKS = "pseudo_masks"
SIGMOID_LOSS = "PixelBinaryCrossEntropyLoss"


def _part_that_needs(context: StageContext, need: str) -> Any:
    names = (c.__name__ for c in method_classes(context.method) if getattr(c, need, False))
    return next(names, None)


def _usable(path: str | None, context: StageContext) -> str | None:
    """Return ``path``, or None in a smoke run if it does not exist."""
    absent = path is not None and context.smoke and not Path(path).expanduser().exists()
    return None if absent else path


def check_needs(context: StageContext) -> None:
    """Refuse parts whose kind of label or of base model is not the run's."""
    if (name := _part_that_needs(context, "needs_weak_labels")) and context.step.labels == "masks":
        raise InputError(
            f"{name} learns from weak labels, but step {context.step.index} has masks. "
            "Set scenario.labels."
        )
    sigmoid_base = (context.first_method.supervision or {}).get("type") == SIGMOID_LOSS
    if (name := _part_that_needs(context, "needs_sigmoid_teacher")) and not sigmoid_base:
        raise InputError(
            f"{name} reads the base model's logits as sigmoid scores, but step 0 trains a softmax. "
            f"Set method.first_step.supervision.type={SIGMOID_LOSS}."
        )


def use_weak_labels(wrapper: Settings, context: StageContext) -> None:
    """Turn a training ``StepDataset`` config into a ``WeakDataset`` one, in place."""
    scenario, stock = context.scenario, wrapper["dataset"]
    annotations = _usable(scenario.annotations, context)
    weak = dict(labels=context.step.labels, annotations=annotations, seed=scenario.drawing_seed)
    wrapper.update(type="WeakDataset", dataset={**stock, "weak": weak})
    if scenario.holdout:
        wrapper["held_out_by"] = stock
    if name := _part_that_needs(context, "needs_prior_maps"):
        wrapper["prior_maps"] = _usable(scenario.prior_maps, context)
        if wrapper["prior_maps"] is None and not context.smoke:
            raise InputError(f"{name} needs one grey PNG per image. Set scenario.prior_maps.")
        wrapper["prior_maps"] = wrapper["prior_maps"] or EVEN_PRIOR
    if name := _part_that_needs(context, "needs_pseudo_masks"):
        generated = any(stage.get("kind") == "pass" for stage in context.method.stages.values())
        if generated == bool(scenario.pseudo_masks):
            raise InputError(
                f"{name} needs masks from exactly one source: scenario.pseudo_masks, or "
                "method.stages that generate them. Set the other to None."
            )
        folder = scenario.pseudo_masks or str(context.folder / PSEUDO_MASKS)
        wrapper.update(pseudo_masks=folder, written_here=generated)
