"""Everything that shapes a step's result, under the config keys that set it.

Two steps with equal identities give the same result, so one may stand for the other.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mmcil.engine.config.loading import LOADERS, STEP_KEYS, flatten, leaf_datasets
from mmcil.engine.config.method import method_key, step_method
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Images

Identity = dict[str, Any]

_LOADER_MACHINERY = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
_REFINEMENTS = "method.first_step.refinements."


def _as_json(value: Any) -> Any:
    return list(value) if isinstance(value, range) else repr(value)


def step_identity(resolver: Resolver, index: int, train: Images, val: Images) -> Identity:
    """Describe a step. Paths, logging and the other steps are left out."""
    step, user = resolver.steps[index], resolver.user_settings(index)
    method = step_method(resolver.method, index)
    for loader in filter(None, map(user.get, LOADERS)):
        for key in _LOADER_MACHINERY:
            loader.pop(key, None)
        for dataset in leaf_datasets(loader.get("dataset")):
            del dataset["data_root"]
    user["val_dataloader"].pop("batch_size", None)
    user["train_cfg"].pop("val_interval", None)
    if all(spec.get("kind") != "pass" for spec in method.stages.values()):
        user.pop("pass_pipeline", None)
    parts, speed = asdict(method), asdict(Speed.from_config(user.get("speed")))
    del speed["recompute"]  # It repeats the same arithmetic.
    described = {
        "smoke": resolver.smoke,
        "scenario": resolver.scenario.identity(step),
        "method.classifier": parts.pop("classifier"),
        method_key(index): {name: part for name, part in parts.items() if part not in (None, {})},
        **{key: user[key] for key in STEP_KEYS if user.get(key)},
        "speed": speed,
        **({"auto_scale_lr": resolver.auto_scale_lr} if resolver.auto_scale_lr else {}),
        "randomness.seed": resolver.seed,
        "load_from": resolver.run.get("load_from"),
        "data_root": {"training_images": train.content, "validation_images": val.content},
    }
    return json.loads(json.dumps(dict(flatten(described)), default=_as_json))


def base_identity(identity: Identity) -> Identity:
    """Describe step 0 without its refinements: the part that other methods may share."""
    return {key: value for key, value in identity.items() if not key.startswith(_REFINEMENTS)}


def _brief(value: Any) -> str:
    text = "unset" if value is None else json.dumps(value)
    return text if len(text) <= 60 else f"{text[:28]}...{text[-28:]}"


def differences(
    before: Mapping[str, Any], now: Mapping[str, Any], ignore: tuple[str, ...] = ()
) -> str:
    """Name the first few keys that differ, or return an empty string."""
    keys = [k for k in {**now, **before} if k not in ignore and before.get(k) != now.get(k)]
    shown = [f"{key} was {_brief(before.get(key))}, now {_brief(now.get(key))}" for key in keys[:4]]
    return "; ".join(shown) + (f"; and {len(keys) - 4} more" if len(keys) > 4 else "")
