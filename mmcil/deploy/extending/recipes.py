"""The methods that ``extend`` offers, and the choice among them."""

import math
from dataclasses import dataclass
from pathlib import Path

from mmcil.deploy.extending.inputs import Inputs
from mmcil.engine.config.loading import overlaid, read_config
from mmcil.engine.task.base import Settings
from mmcil.engine.training.carried import CARRIED_FILE
from mmcil.errors import InputError, blame
from mmcil.install import shipped

LARGEST_BATCH = 8
DEFAULTS = {
    "masks": "soft_labels",
    "points": "unlabeled_loss",
    "scribbles": "unlabeled_loss",
    "tags": "wilson",
    "objects": "mma",
}


@dataclass(frozen=True)
class TrialSettings:
    """A recipe's ``trials`` key. With it, ``extend`` synthesises images and runs trials.

    Attributes:
        images: How many images the shortest trial sees.
        blind_alpha: The largest weight fusion ``alpha`` when no old class has real images to
            measure forgetting on. It rises to 1 with the share of old classes that have some.
        blind_shift: The least that new biases are lowered in that case. It likewise falls to 0.
    """

    images: int
    blind_alpha: float = 1.0
    blind_shift: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """The config keys that a method sets, with a schedule for the images at hand."""

    name: str
    settings: Settings
    trials: TrialSettings | None


def offered(scope: str) -> dict[str, Path]:
    """Return the recipe files for a toolbox's models, by name."""
    own = {path.stem: path for path in shipped("configs").glob(f"extend/{scope}/[!_]*.py")}
    projects = shipped("projects").glob(f"*/configs/_extend_{scope}.py")
    return dict(sorted({**own, **{path.parents[1].name: path for path in projects}}.items()))


def default_recipe(inputs: Inputs) -> str:
    """Return the method whose state the model carries, or else the best one for the labels."""
    carrying = inputs.trained.carried.keys() & offered(inputs.trained.scope).keys()
    return min(carrying) if carrying else DEFAULTS[inputs.labels]


def _check_fit(name: str, recipe: Settings, inputs: Inputs) -> None:
    if inputs.labels not in (learns_from := recipe.pop("labels", [inputs.labels])):
        raise InputError(
            f"--method {name} learns from {' or '.join(learns_from)}, but the folder holds "
            f"{inputs.labels}. Leave the option out."
        )
    if (state := recipe.pop("continues", None)) and state not in inputs.trained.carried:
        raise InputError(
            f"{inputs.trained.source} holds no running sums or other state of {state}, so "
            f"--method {name} cannot go on from it. Leave the option out, or put the model's "
            f"{CARRIED_FILE} beside it."
        )
    if state and inputs.others:
        raise InputError(
            f"{name} remembers the old images in its sums, and learns from labelled ones only. "
            "Leave out --old and --unlabelled."
        )


def read_recipe(name: str, inputs: Inputs) -> Recipe:
    """Read a recipe by its name or file, and apply the overrides that match the model."""
    trained = inputs.trained
    known = offered(trained.scope)
    if name not in known and not Path(name).is_file():
        raise InputError(f"--method is {name!r}. For this model choose from: {', '.join(known)}.")
    recipe = read_config(known.get(name, name)).to_dict()
    _check_fit(name, recipe, inputs)
    for key, applies in (
        ("without_background", trained.background() is None),
        ("with_own_classifier", bool(trained.model.get("classifier"))),
        ("with_masks", trained.label_need() == "object_masks"),
    ):
        overlay = recipe.pop(key, {})
        recipe = overlaid(recipe, overlay) if applies else recipe
    with blame(f"the trials of --method {name}"):
        trials = TrialSettings(**found) if (found := recipe.pop("trials", None)) else None
    own, others = len(inputs.train), len(inputs.others)
    batch = min(trained.batch_size, LARGEST_BATCH, math.inf if trials else own + others)
    schedule = recipe.pop("schedule", dict(epochs=1, least=0, most=math.inf))
    seen = schedule["epochs"] * own + schedule.get("other_epochs", 1) * others
    seen = min(max(seen, schedule["least"]), schedule["most"])
    sized = dict(
        train_dataloader=dict(batch_size=batch), train_cfg=dict(max_iters=math.ceil(seen / batch))
    )
    return Recipe(name, overlaid(sized, recipe), trials)
