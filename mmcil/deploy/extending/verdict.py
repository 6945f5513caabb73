"""What an extension learned and what it changed, and whether it is fit to export."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mmcil.data.folder import read_labels
from mmcil.deploy.extending.completion import FOLDER, SYNTHESISED
from mmcil.deploy.extending.evidence import FULL_WEIGHT_IMAGES, Evidence, kept_share
from mmcil.deploy.extending.inputs import FULL_LABELS, Inputs
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.task.base import Settings
from mmcil.report.means import Score, mean
from mmcil.report.verdict import NOTABLE_LOSS

LEAST_TAGGED_SHARE = 0.005
WEAK_MEASURES = {
    "points": "share of clicks recovered",
    "scribbles": "share of scribbled pixels recovered",
    "tags": "F1 of the tags",
}
JACKKNIFE_GROUPS, ONE_SIDED_95 = 10, 1.645
LEAST_MARGIN = 10.0
"""The least error margin for one image, in points, since a few images may agree by chance. It is
divided by the square root of the number of images."""
LEAST_LEARNED, LEAST_KEPT, LEAST_KEPT_SYNTHESISED = 1.0, 90.0, 50.0
LEAST_IMAGES = 3
"""One misjudged object must not reject a model."""


def _weak_scores(inputs: Inputs, extended: PretrainedModel) -> dict[str, Score]:
    """Without masks there is no IoU, so count the marks that the new model recovers."""
    network, load, names = extended.fast_network(), extended.loader(), inputs.contents.names
    counts = {name: np.zeros(2) for name in inputs.new}
    for sample, _ in inputs.compared:
        labels, marks = extended.run(network, load(sample["img_path"]), 0), read_labels(sample)
        for name, count in counts.items():
            found = labels == extended.classes.index(name)
            if inputs.labels == "tags":
                shown = found.mean() >= LEAST_TAGGED_SHARE
                tagged = names.index(name) in sample["counts"]
                count += 2 * (shown and tagged), int(shown) + tagged
            else:
                marked = marks == names.index(name)
                count += found[marked].sum(), marked.sum()
    return {name: 100 * hits / total if total else None for name, (hits, total) in counts.items()}


def jackknife_errors(scores: Any, before: Sequence[Any], after: Sequence[Any]) -> np.ndarray:
    """Return the standard error of each class's change, from leaving out groups of images."""
    groups = max(min(JACKKNIFE_GROUPS, len(before)), 1)

    def without(tallies: Sequence[Any], group: int) -> np.ndarray:
        return np.array(scores([x for i, x in enumerate(tallies) if i % groups != group]), float)

    changes = np.ma.masked_invalid([without(after, g) - without(before, g) for g in range(groups)])
    return np.sqrt((groups - 1) * changes.var(0).filled(0))


def _old_classes(
    inputs: Inputs, scores: Any, before: Sequence[Any], after: Sequence[Any], images: Counter[int]
) -> Settings:
    """Return the verdict's keys on the old classes, from both models' tallies."""
    earlier, later, errors = scores(before), scores(after), jackknife_errors(scores, before, after)
    measured = [c for c in inputs.old_labels if images[c] and earlier[c] is not None]
    old = {
        inputs.classes[c]: dict(
            before=earlier[c],
            after=later[c],
            change=later[c] - earlier[c],
            margin=max(ONE_SIDED_95 * float(errors[c]), LEAST_MARGIN / math.sqrt(images[c])),
            images=images[c],
        )
        for c in measured
    }
    lost = [name for name, own in old.items() if own["change"] < -NOTABLE_LOSS]
    unsure = (n for n, own in old.items() if own["change"] - own["margin"] < -NOTABLE_LOSS)
    # Ground truth gets a plain mean. In pseudo-labels a rare class may be spurious, so weighs less.
    weights = {c: 1 if inputs.val else min(images[c], FULL_WEIGHT_IMAGES) for c in measured}
    return {
        "old": old,
        "old_images": len(before),
        "agreement": kept_share(earlier, later, weights, inputs.old_labels),
        "lost": lost,
        "may_have_lost": [name for name in unsure if name not in lost],
        "not_measured": [inputs.classes[c] for c in inputs.old_labels if c not in measured],
    }


def _on_validation(inputs: Inputs, evidence: Evidence, extended: PretrainedModel) -> Settings:
    kind, networks = evidence.kind, [inputs.trained.fast_network(), extended.fast_network()]
    before: list[Any] = []
    after: list[Any] = []
    images: Counter[int] = Counter()
    for image in inputs.scored:
        assert image.contents is not None
        truth = kind.read(image.contents, image.sample)
        names = (image.contents.names[c] for c in image.contents.image_counts([image.sample]))
        images.update(kind.ids.find_all([*names], "--val"))
        for network, tallies in zip(networks, (before, after), strict=True):
            tallies.append(kind.tally(truth, kind.predict(network, image.path), False))
            evidence.progress.advance("pass")
    verdict, scores = _old_classes(inputs, kind.scores, before, after, images), kind.scores(after)
    new = {inputs.classes[c]: scores[c] for c in inputs.new_labels}
    verdict["val"] = dict(
        old_before=mean(own["before"] for own in verdict["old"].values()),
        old_after=mean(own["after"] for own in verdict["old"].values()),
        new=mean(new.values()),
        per_class=new,
        images=len(inputs.scored),
    )
    return verdict


def measure(inputs: Inputs, evidence: Evidence, extended: PretrainedModel) -> Settings:
    """Return the scores of ``extension.json``, which are percentages or None."""
    kind, names = evidence.kind, inputs.classes
    tallies = evidence.tallies(inputs.trained), evidence.tallies(extended)
    before, after = evidence.scores(inputs.trained), evidence.scores(extended)
    new = {names[c]: after[FOLDER][c] for c in inputs.new_labels}
    if inputs.contents.kind not in FULL_LABELS:
        new = _weak_scores(inputs, extended)
    if inputs.val is None:
        real = (evidence.of_group(own, "real") for own in tallies)
        old = _old_classes(inputs, kind.scores, *real, evidence.images("real"))  # type: ignore
    else:
        old = _on_validation(inputs, evidence, extended)
    known = [c for c in inputs.taught_labels if c in inputs.old_labels]
    synthesised = kept_share(
        before[SYNTHESISED], after[SYNTHESISED], evidence.images(SYNTHESISED), inputs.old_labels
    )
    return {
        "labels": inputs.labels,
        "train_images": len(inputs.train),
        "metric": kind.metric,
        "new_metric": WEAK_MEASURES.get(inputs.labels, kind.metric),
        "compared_on": "held-out images" if inputs.held_out else "training images",
        "compared_images": len(evidence.of_group(tallies[0], FOLDER)),
        "new": mean(new.values()),
        "per_class": new,
        "floods": kind.floods(evidence.of_group(tallies[1], FOLDER), inputs.new_labels),
        "estimated": {names[c]: after["real"][c] for c in inputs.new_labels if inputs.others},
        "known": {names[c]: dict(before=before[FOLDER][c], after=after[FOLDER][c]) for c in known},
        **old,
        "synthesised_agreement": synthesised,
    }


def _learned_nothing(verdict: Settings) -> bool:
    if verdict["per_class"]:
        scores = [*verdict["per_class"].values(), *verdict["estimated"].values()]
        scores += verdict.get("val", {}).get("per_class", {}).values()
        return max((s for s in scores if s is not None), default=LEAST_LEARNED) < LEAST_LEARNED
    scored = [own for own in verdict["known"].values() if own["after"] is not None]
    unmoved = (x["after"] < LEAST_LEARNED or x["after"] == x["before"] < 100 for x in scored)
    return bool(scored) and all(unmoved)


def objections(verdict: Settings, max_drop: float | None) -> list[str]:
    """Return the reasons not to export a model with these scores."""
    reasons, kept = [], verdict["agreement"]
    if not verdict["smoke"] and _learned_nothing(verdict):
        reasons.append("It learned nothing from the folder.")
    elif verdict.get("floods") and not verdict["smoke"]:
        reasons.append("It learned nothing: it marks the new classes at random.")
    images = sum(own["images"] for own in verdict["old"].values())
    if kept is not None and kept < LEAST_KEPT and (images >= LEAST_IMAGES or "val" in verdict):
        reasons.append(f"The old classes' measured score fell by {100 - kept:.0f}%, over a tenth.")
    kept = verdict["synthesised_agreement"]
    if "val" not in verdict and kept is not None and kept < LEAST_KEPT_SYNTHESISED:
        reasons.append(f"On synthesised images the old classes' score fell by {100 - kept:.0f}%.")
    for name, own in verdict["old"].items():
        if max_drop is not None and -own["change"] > max_drop:
            reasons.append(
                f"{name!r} lost {-own['change']:.1f} points, and --max-drop is {max_drop:g}."
            )
    return reasons
