"""The ``method`` section of a config, and what it means for one step."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mmengine import Registry

from mmcil.errors import InputError, check_choice, check_keys, suggest
from mmcil.scenario import Step

Part = dict[str, Any]

STAGE_KINDS = ("train", "pass")
PART_KEYS = ("supervision", "losses", "hooks", "labeller", "normalisation", "trainable")
"""The keys of a step's method that a stage may override."""


@dataclass(frozen=True)
class StepMethod:
    """The parts that one step uses. A part set to None in the config is left out.

    Attributes:
        classifier: Replaces the main head's last layer, in every step.
        supervision: Replaces each head's cross-entropy. False drops it.
        init: Sets the new classifier rows.
        labeller: Adds pseudo-labels to each batch.
        normalisation: How batch normalisation trains.
        trainable: Names of the only submodules that train.
        losses: Further losses, by name.
        hooks: Runner hooks, by name.
        stages: The stages in order, by name. Each may set a ``kind``, parts and config overrides.
        refinements: Further stages of step 0, which start from a base that runs can share.
    """

    classifier: Part | None = None
    supervision: Any = None
    init: Part | None = None
    labeller: Part | None = None
    normalisation: str | None = None
    trainable: list[str] | None = None
    losses: dict[str, Part] = field(default_factory=dict)
    hooks: dict[str, Part] = field(default_factory=dict)
    stages: dict[str, Part] = field(default_factory=dict)
    refinements: dict[str, Part] = field(default_factory=dict)

    def with_parts(self, section: Mapping[str, Any], parent: str) -> "StepMethod":
        """Return a copy with the parts that a config section sets."""
        parts = {key: section[key] for key in PART_KEYS if key in section}
        for group in parts.keys() & {"losses", "hooks"}:
            parts[group] = _named_parts(section, group, parent)
        return replace(self, **parts)


def _named_parts(section: Mapping[str, Any], group: str, parent: str) -> dict[str, Part]:
    parts = section.get(group) or {}
    if not isinstance(parts, dict) or not all(
        part is None or isinstance(part, dict) for part in parts.values()
    ):
        raise InputError(f"{parent}.{group} must name its entries: dict(name=dict(...)).")
    return {name: part for name, part in parts.items() if part is not None}


def method_key(index: int) -> str:
    """Return the config section that holds the parts of step ``index``."""
    return "method" if index else "method.first_step"


def step_method(method: Mapping[str, Any], index: int) -> StepMethod:
    """Pick ``method.first_step`` for step 0, and ``method`` itself for every later step."""
    first_step = method.get("first_step") or {}
    check_keys(method, ("name", "first_step", "classifier", "init", "stages", *PART_KEYS), "method")
    check_keys(first_step, ("stages", "refinements", *PART_KEYS), "method.first_step")
    section, parent = (method if index else first_step), method_key(index)
    groups = {key: _named_parts(section, key, parent) for key in ("stages", "refinements")}
    for key, stages in groups.items():
        for name, stage in stages.items():
            check_choice(f"{parent}.{key}.{name}.kind", stage.get("kind", "train"), STAGE_KINDS)
    return StepMethod(
        classifier=method.get("classifier"),
        init=section.get("init"),
        stages=groups["stages"] or {"train": {}},
        refinements=groups["refinements"],
    ).with_parts(section, parent)


def part_class(part: object, registry: Registry, key: str) -> Any:
    """Return the registered class of the part at the config ``key``."""
    if not isinstance(part, dict) or not isinstance(part.get("type"), str):
        raise InputError(f"{key} is {part!r}. Give dict(type=...), or check the key's spelling.")
    with registry.switch_scope_and_registry(None) as registry:
        found = registry.get(part["type"])
    if found is None:
        raise InputError(
            f"{key}.type is {part['type']!r}, which is not registered. If it is your own, list its "
            f"module in custom_imports. {suggest(part['type'], registry.module_dict)}"
        )
    return found


def accepted_keys(found: Any) -> list[str]:
    """Return the arguments of a class, and of the bases that receive its ``**kwargs``."""
    accepted: list[str] = []
    for base in found.__mro__:
        if "__init__" in vars(base):
            parameters = list(inspect.signature(base.__init__).parameters.values())[1:]
            named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
            accepted += [p.name for p in named]
            if all(p.kind != p.VAR_KEYWORD for p in parameters):
                break
    return accepted


def complete_part(part: Part, registry: Registry, key: str, step: Step, **known: Any) -> Part:
    """Check a part's keys, and fill in the arguments that follow from the step and ``known``."""
    found = part_class(part, registry, key)
    if getattr(found, "needs_background", False) and step.background is None:
        raise InputError(
            f"{key} ({part['type']}) needs a background class, and the scenario has none. "
            f"Set scenario.background to a class or to 'added', or replace {key}."
        )
    accepted = accepted_keys(found)
    check_keys(part, ["type", "priority", *accepted], key)
    derived = {
        "step_index": step.index,
        "old_classes": step.old_classes,
        "classes": len(step.outputs),
        "seen_classes": len(step.outputs) - len(step.new),
        "first_supervised": len(step.outputs) - len(step.supervised),
        "labelled": step.channels(step.supervised),
        "has_background": step.background is not None,
        **known,
    }
    return {**{name: value for name, value in derived.items() if name in accepted}, **part}
