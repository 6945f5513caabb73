"""Chooses a method's weight without old data or the test set, as the thesis does.

The protocol is De Lange et al.'s: fine-tuning shows how well the new classes can be learned,
and the method gets the largest weight that gives up only a set share of that score.
"""

from collections.abc import Mapping
from dataclasses import replace

from mmcil.engine.config.loading import load_config
from mmcil.errors import InputError
from mmcil.sweep.grid import Options, Run

HOLDOUT = 0.2
TOLERANCE = 0.2
TUNED_STEP = 1


def parse(tune: Options) -> tuple[str, list[float]]:
    """Return the one key to tune, and its candidate weights."""
    key, weights = next(iter(tune.items()), ("", None))
    numbers = isinstance(weights, (list, tuple)) and all(type(w) in (int, float) for w in weights)
    if len(tune) != 1 or not numbers or not weights or not key.startswith("method."):
        raise InputError(
            "--tune takes one method key and its weights, "
            "such as method.losses.kd.loss_weight=1,10,100."
        )
    return key, sorted(set(weights))


def trials(run: Run, key: str, weights: list[float]) -> dict[float | None, Run]:
    """Return a trial run per weight, scored on held-out images. The key None is fine-tuning."""
    holdout = run.cfg.scenario.get("holdout") or HOLDOUT
    held = load_config(run.cfg, {"scenario.holdout": holdout, "scenario.holdout_labels": "step"})
    result: dict[float | None, Run] = {
        weight: replace(run, name=f"{run.name}__{weight}", cfg=load_config(held, {key: weight}))
        for weight in weights
    }
    # Fine-tuning goes on from the same base step, with that step's supervision.
    first_step = (held.get("method") or {}).get("first_step") or {}
    held.method = dict(name="ft", first_step=first_step, supervision=first_step.get("supervision"))
    return {None: replace(run, name=f"{run.name}__ft", cfg=held), **result}


def choose(reference: float, scores: Mapping[float, float]) -> float:
    """Return the largest weight within tolerance of ``reference``, or else the best-scoring."""
    threshold = (1 - TOLERANCE) * reference
    good_enough = [weight for weight, score in scores.items() if score >= threshold]
    return max(good_enough) if good_enough else max(scores, key=scores.__getitem__)
