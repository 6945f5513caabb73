"""Scores of one run, and their means over repeats."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

from mmcil.report.means import Score, mean, over_steps
from mmcil.report.runs import Run

FORGETTING = "forgetting"
OVER_STEPS = "mean_over_steps/"
WITH_BACKGROUND = "all_with_background"


class Spread(NamedTuple):
    """A mean, and the sample standard deviation if there are several runs."""

    mean: Score = None
    deviation: Score = None

    def __str__(self) -> str:
        if self.mean is None:
            return "-"
        return f"{self.mean:.1f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


def spread(scores: Iterable[Score]) -> Spread:
    """Summarise the scores that are defined."""
    known = [score for score in scores if score is not None]
    if len(known) < 2:
        return Spread(*known)
    centre = fmean(known)
    return Spread(centre, (sum((x - centre) ** 2 for x in known) / (len(known) - 1)) ** 0.5)


def averaged(records: Sequence[Mapping[str, Score]]) -> dict[str, Spread]:
    """Average each metric over runs. As in the thesis, ``hm`` uses the averaged old and new."""
    summary = _spread_by_key(records)
    for key in (key for key in summary if key == "hm" or key.endswith("/hm")):
        old, new = (summary.get(key[:-2] + group, Spread()).mean for group in ("old", "new"))
        if old is not None and new is not None:
            summary[key] = Spread(harmonic_mean([max(old, 0), max(new, 0)]))
    return summary


def forgetting(run: Run) -> dict[str, float]:
    """Return the best score minus the last, for each class that an earlier step added."""
    forgotten, last = {}, run.steps[-1]["per_class"]
    for name in (name for entry in run.steps[:-1] for name in entry["new_classes"]):
        if last.get(name) is not None:
            scores = (entry["per_class"].get(name) for entry in run.steps)
            forgotten[name] = max(score for score in scores if score is not None) - last[name]
    return forgotten


def run_scores(run: Run) -> dict[str, Score]:
    """Return the last step's metrics, and those that follow from all steps."""
    last = run.steps[-1]
    scores = dict(last["metrics"])
    if run.protocol.get("background") and not run.protocol.get("background_in_means"):
        scores[WITH_BACKGROUND] = mean(last["per_class"].values())
    if len(run.steps) > 1:
        scores[FORGETTING] = mean(forgetting(run).values())
        for key in ("old", "new", "all", "hm"):
            if key in scores:
                scores[OVER_STEPS + key] = over_steps(run.steps, key)
    return scores


class Row:
    """Runs that differ only by seed, fold or trial.

    Attributes:
        varied: The config values that distinguish this row from the method's other rows.
    """

    def __init__(
        self, runs: Sequence[Run], label: str = "", varied: Mapping[str, Any] | None = None
    ) -> None:
        self.runs, self.label, self.varied = runs, label, varied or {}

    @cached_property
    def scores(self) -> dict[str, Spread]:
        """The final scores by metric, averaged over the runs."""
        groups = self.by_group if len(self.runs[0].steps) > 2 else {}
        spans = {f"classes/{span}": score for span, score in groups.items()}
        return averaged([run_scores(run) for run in self.runs]) | spans

    @cached_property
    def by_step(self) -> dict[int, dict[str, Spread]]:
        """Each step's metrics."""
        entries = zip(*(run.steps for run in self.runs), strict=False)
        return {same[0]["step"]: averaged([e["metrics"] for e in same]) for same in entries}

    @cached_property
    def per_class(self) -> dict[str, Spread]:
        """The last step's scores by class."""
        return self.per_class_at(-1)

    def per_class_at(self, position: int) -> dict[str, Spread]:
        """Return one step's scores by class."""
        return _spread_by_key([run.steps[position]["per_class"] for run in self.runs])

    @cached_property
    def forgotten(self) -> dict[str, Spread]:
        """Each class's forgetting: its best score minus its last."""
        return _spread_by_key([forgetting(run) for run in self.runs])

    @cached_property
    def by_group(self) -> dict[str, Spread]:
        """The final mean score of the classes that each step added, keyed like ``16-20``."""

        def means(run: Run) -> dict[str, Score]:
            found, start, last = {}, 1, run.steps[-1]["per_class"]
            for names in filter(None, (entry["new_classes"] for entry in run.steps)):
                span = f"{start}-{start + len(names) - 1}" if len(names) > 1 else str(start)
                found[span], start = mean(map(last.get, names)), start + len(names)
            return found

        return _spread_by_key([means(run) for run in self.runs])


def _spread_by_key(records: Sequence[Mapping[str, Score]]) -> dict[str, Spread]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: spread(record.get(name) for record in records) for name in names}
