"""Finds the learning rate, the length and the balance for the model at hand.

Each candidate is scored on held-out images from the folder, from ``--old`` and ``--unlabelled``,
and from synthesis. A *balance* is the weight fusion and bias shift applied after training.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from mmengine import Config

from mmcil.deploy.extending.completion import FOLDER, SYNTHESISED, Completion
from mmcil.deploy.extending.evidence import FULL_WEIGHT_IMAGES, Evidence, kept_share
from mmcil.deploy.extending.labeller.finders import finder_score, model_finder
from mmcil.deploy.extending.recipes import TrialSettings
from mmcil.deploy.extending.synthesis.overlap import MARGIN, needed_shifts
from mmcil.deploy.extending.trainer import Balance, Round, Trainer
from mmcil.deploy.extending.verdict import LEAST_IMAGES, LEAST_KEPT
from mmcil.engine.config.loading import flatten
from mmcil.engine.task.base import Settings
from mmcil.errors import Diverged
from mmcil.files import digest
from mmcil.report.means import mean

T = TypeVar("T")

RATE_FACTOR, MOST_RATE_STEPS, GROWTH = 3, 3, 3
ALPHA_STEP, LEAST_ALPHA, SHIFT_STEP, MOST_SHIFT = 0.15, 0.4, 0.5, 3.0
LEAST_SPARED = 0.6
"""The share of the new classes' score that a purely precautionary balance must preserve."""
LEAST_SPARED_AGAINST_OVERLAP = 0.3
"""The share that must survive where synthesised images show a new class taking an old one."""
DEGREES_OF_CAUTION = (1, 0.67, 0.33, 0)
CLEAR_LEAD, WORTH_A_ROUND = 2.0, 2.5
"""In points: the lead by which a candidate must win, and the expected gain worth another round."""
CLEAR_SHARE = 0.15
LEAST_KEPT_IN_TRIAL = 0.8
"""A higher learning rate is rejected if it keeps less than this share of the old classes' score."""
FREE_LOSS = {"real": 5.0, SYNTHESISED: 5.0}
"""The percentage of the old score that any training seems to cost, on each group of images."""
PRICE = {"real": 3.0, SYNTHESISED: 0.5}
"""The penalty, in points of new score, for each percent of old score lost beyond ``FREE_LOSS``."""
GATE_PRICE = 20.0
"""The further penalty for each percent lost near or beyond the limit at which export is refused."""
SET_BY = {
    "rate": "optim_wrapper.optimizer.lr",
    "iterations": "train_cfg.max_iters",
    "alpha": "method.hooks.fusion.alpha",
    "shift": "method.hooks.prior.shift",
}
WITHOUT_HOOK = {"alpha": ("fusion", 1.0), "shift": ("prior", 0.0)}


class Outcome(NamedTuple):
    """A candidate's scores.

    Attributes:
        taught: The mean score of the folder's classes, on all real images.
        on_folder: That mean on the folder's images only, which have ground truth.
        kept: The share of the old classes' score that is left, up to 1.
        merit: ``taught``, less the price of what the old classes lost.
        per_class: The scores behind ``taught``, by label.
    """

    taught: float
    on_folder: float
    kept: float
    merit: float
    per_class: Mapping[int, float]


FAILED = Outcome(0, 0, 0, -math.inf, {})


def fixed_settings(cfg: Config, options: Mapping[str, Any]) -> Settings:
    """Return those of the settings in ``SET_BY`` that trials must leave alone."""
    given, hooks = dict(flatten(options)), cfg.method.get("hooks") or {}
    fixed = {name: given[key] for name, key in SET_BY.items() if given.get(key) is not None}
    absent = {name: value for name, (hook, value) in WITHOUT_HOOK.items() if not hooks.get(hook)}
    return fixed | absent


def climb(start: T, steps: Sequence[T], merit: Callable[[T], float], lead: float = 0) -> T:
    """Hill-climb along ``steps`` while each beats the last by ``lead``, or the last one failed."""
    for step in steps:
        if merit(start) > -math.inf and merit(step) <= merit(start) + lead:
            break
        start = step
    return start


def _as_setting(values: Any) -> float | tuple[float, ...]:
    """Return a number for each class, or a single one if all are equal."""
    rounded = tuple(np.round(values, 2).tolist())
    return rounded if len(set(rounded)) > 1 else rounded[0]


def round_lengths(first: int, most: int) -> list[int]:
    """Return growing numbers of iterations that add up to at most ``most``."""
    lengths = [min(first, most)]
    while (left := most - sum(lengths)) >= lengths[-1]:
        lengths.append(min(GROWTH * lengths[-1], left))
    return lengths


def promises_more(scores: Sequence[float]) -> bool:
    """Return whether another round is worthwhile, if gains keep shrinking at the same rate."""
    if len(scores) < 2:
        return True
    before, earlier, latest = [0, *scores][-3:]
    gain = latest - earlier
    return gain > 0 and gain * min(gain / max(earlier - before, 1e-9), 1) >= WORTH_A_ROUND


@dataclass
class Trials:
    """Runs the search. Every process must take part, and all reach the same choice.

    Attributes:
        evidence: Returns the held-out images of a folder of completed labels.
        completed: The current folder of completed labels.
        finder_score: The held-out score of the finder that completed those labels.
        fixed: See :func:`fixed_settings`.
    """

    settings: TrialSettings
    trainer: Trainer
    completion: Completion
    evidence: Callable[[Path], Evidence]
    completed: Path
    finder_score: float
    fixed: Settings

    def __post_init__(self) -> None:
        self.inputs, self.journal = self.completion.inputs, self.completion.journal
        self.progress = self.completion.progress
        self.plain = self._cautious(0)
        self.self_labelled = False
        self.overlaps: dict[str, list[str]] = {}

    def _cautious(self, degree: float) -> Balance:
        """Return a balance that protects old classes with too few images to show forgetting."""
        blind = degree * self.completion.scarce_share
        alpha = round(1 - blind * (1 - self.settings.blind_alpha), 2)
        shift = round(blind * self.settings.blind_shift, 1)
        return Balance(self.fixed.get("alpha", alpha), self.fixed.get("shift", shift))

    def _outcome(self, evidence: Evidence, before: Settings, after: Settings) -> Outcome:
        taught = mean(after["real"][c] for c in self.inputs.taught_labels) or 0
        on_folder = mean(after[FOLDER][c] for c in self.inputs.taught_labels) or 0
        price, lost, blind = 0.0, 0.0, self.completion.scarce_share
        old = self.inputs.old_labels
        for group, share in (("real", 1 - blind), (SYNTHESISED, blind)):
            weights = {c: min(n, FULL_WEIGHT_IMAGES) for c, n in evidence.images(group).items()}
            kept = kept_share(before[group], after[group], weights, old)
            if kept is not None:
                price += share * PRICE[group] * max(100 - kept - FREE_LOSS[group], 0)
                if group == "real" and sum(weights.get(c, 0) for c in old) >= LEAST_IMAGES:
                    price += GATE_PRICE * max(LEAST_KEPT + 1 - kept, 0)
                lost += share * max(1 - kept / 100, 0)
        per_class = {c: after["real"][c] or 0 for c in self.inputs.taught_labels}
        return Outcome(taught, on_folder, 1 - lost, taught - price, per_class)

    def outcome(self, rounds: Sequence[Round], balance: Balance) -> Outcome:
        """Train the last of ``rounds`` if necessary, and score it."""
        last = rounds[-1]
        shift = digest(balance.shift) if np.ndim(balance.shift) else f"{balance.shift:g}"
        name = f"{last.name}_alpha_{balance.alpha:g}_shift_{shift}"
        evidence = self.evidence(last.completed)
        if not self.journal.has(name):
            training = f"round {last.number} at learning rate {last.rate:.2g}"
            self.progress.begin(training if balance == self.plain else "balancing old against new")
            try:
                self.trainer.train(rounds)
            except Diverged:
                self.journal.entry(name, lambda: None)
        after = self.journal.entry(
            name, lambda: evidence.scores(self.trainer.balanced(last, balance))
        )
        before = self.journal.entry(
            f"{last.completed.name}_given", lambda: evidence.scores(self.inputs.trained)
        )
        return FAILED if after is None else self._outcome(evidence, before, after)

    def _rate(self, first: Round) -> float:
        """Search for the learning rate, unless nothing is held out and overfitting would win."""
        if "rate" in self.fixed or not (self.inputs.held_out or self.inputs.others):
            return first.rate

        def merit(rate: float) -> float:
            # Later rounds undo most of a short trial's forgetting, so it is penalised less.
            own = self.outcome([first._replace(rate=rate)], self.plain)
            if own is FAILED or (rate > first.rate and own.kept < LEAST_KEPT_IN_TRIAL):
                return -math.inf
            return own.taught * own.kept**2

        steps = [RATE_FACTOR**power for power in range(1, MOST_RATE_STEPS + 1)]
        higher, lower = ([float(f"{first.rate * s**way:.2g}") for s in steps] for way in (1, -1))
        # Short trials on a few images are noisy, so another rate has to win clearly.
        lead = max(CLEAR_LEAD, CLEAR_SHARE * merit(first.rate))
        if merit(first.rate) == -math.inf:
            return climb(first.rate, lower, merit, lead)
        # Skip the rates that are too low for a short trial to learn anything.
        start = first.rate
        for own in higher:
            if not (merit(start) < 1 and merit(own) > -math.inf):
                break
            start = own
        rate = climb(start, [own for own in higher if own > start], merit, lead)
        return rate if rate != first.rate else climb(rate, lower, merit, lead)

    def _relabel(self, own: Round) -> None:
        """Relabel the ``--old`` and ``--unlabelled`` images if the model beats their finder."""
        if not self.inputs.others or (self.finder_score and not self.inputs.held_out):
            return
        finder = cache(
            lambda: model_finder(self.completion, self.trainer.balanced(own, self.plain))
        )
        score = self.journal.entry(
            f"{own.name}_as_finder", lambda: finder_score(self.completion, finder())
        )
        if score > self.finder_score + CLEAR_LEAD:
            self.completed = self.completion.complete(f"labels_from_round_{own.number}", finder)
            self.finder_score, self.self_labelled = score, True

    def _rounds(self, rate: float, lengths: Sequence[int]) -> list[Round]:
        rounds: list[Round] = []
        outcomes: list[Outcome] = []
        for number, iterations in enumerate(lengths, 1):
            if rounds:
                self._relabel(rounds[-1])
            own = Round(number, rate, iterations, self.completed)
            outcome = self.outcome([*rounds, own], self.plain)
            if outcome is FAILED:
                break
            rounds.append(own)
            outcomes.append(outcome)
            # Scores against the model's own earlier labels do not compare from round to round.
            scores = [x.on_folder if self.self_labelled else x.taught for x in outcomes]
            if "iterations" not in self.fixed and not promises_more(scores):
                break
        if not rounds or (outcome is FAILED and "iterations" in self.fixed):
            raise Diverged(f"The loss stopped being a finite number at learning rate {rate:g}.")
        return rounds

    def _most_cautious(self, rounds: Sequence[Round]) -> Balance:
        """Return the strongest balance that spares the new classes.

        Each class gets its own shift, since a shift that suits an easy class erases a hard one.
        """
        plain = self.outcome(rounds, self.plain)
        balances = [self._cautious(degree) for degree in DEGREES_OF_CAUTION]
        # Fusion guards all old classes, so the weakest new class alone must not undo it.
        fused = (own._replace(shift=self.plain.shift) for own in balances)
        least = LEAST_SPARED * plain.taught
        best = next(own for own in fused if self.outcome(rounds, own).taught >= least)

        def shift_for(label: int) -> Any:
            for own in balances:
                score = self.outcome(rounds, best._replace(shift=own.shift)).per_class[label]
                if score >= LEAST_SPARED * plain.per_class[label]:
                    return own.shift
            return self.plain.shift

        shifts = [*map(shift_for, self.inputs.new_labels)]
        keep = "shift" in self.fixed or not shifts
        return best if keep else best._replace(shift=_as_setting(shifts))

    def _balance(self, rounds: Sequence[Round]) -> Balance:
        def merit(balance: Balance) -> float:
            return self.outcome(rounds, balance).merit

        def along(best: Balance, key: str, step: float, limit: float) -> Balance:
            if key in self.fixed:
                return best
            start = np.atleast_1d(getattr(best, key))
            count = int((limit - start.max()) / step + 1e-6)
            values: list[Any] = [_as_setting(start + step * n) for n in range(1, count + 1)]
            return climb(best, [best._replace(**{key: own}) for own in values], merit)

        best = along(self._most_cautious(rounds), "alpha", -ALPHA_STEP, LEAST_ALPHA)
        return self._without_overlap(rounds, along(best, "shift", SHIFT_STEP, MOST_SHIFT))

    def _without_overlap(self, rounds: Sequence[Round], balance: Balance) -> Balance:
        """Lower the bias of each new class that takes a scarce old class's synthesised tiles."""
        inputs, scarce = self.inputs, self.completion.survey["scarce"]
        if "shift" in self.fixed or not self.completion.tiles or not inputs.new_labels:
            return balance

        def measure() -> list[list[float]]:
            models = inputs.trained, self.trainer.balanced(rounds[-1], balance)
            old, new = (model.fast_network() for model in models)
            return needed_shifts(old, new, self.completion.tiles, scarce).tolist()

        needed = np.array(self.journal.entry(f"{rounds[-1].name}_overlap", measure)).round(1)
        plain = self.outcome(rounds, self.plain).per_class
        start = np.broadcast_to(balance.shift, len(inputs.new_labels))
        shifts = start + needed.max(0)
        least = [LEAST_SPARED_AGAINST_OVERLAP * plain[c] for c in inputs.new_labels]
        while True:
            own = self.outcome(rounds, balance._replace(shift=_as_setting(shifts))).per_class
            erased = np.less([own[c] for c in inputs.new_labels], least) & (shifts > start)
            if not erased.any():
                break
            shifts = np.maximum(shifts - SHIFT_STEP * erased, start)
        for name, column in zip(inputs.new, needed.T, strict=True):
            if taken := [
                inputs.classes[scarce[row]] for row in np.flatnonzero(column > MARGIN / 2)
            ]:
                self.overlaps[name] = taken
        return balance._replace(shift=_as_setting(shifts))

    def run(self, rate: float, lengths: Sequence[int], batch: int) -> tuple[list[Round], Balance]:
        """Return the rounds to keep, and their balance.

        Args:
            rate: The learning rate to try first.
            lengths: The iterations of each round that may be run.
            batch: Images per iteration.
        """
        rate = self._rate(Round(1, rate, lengths[0], self.completed))
        self.progress.left["training"] = batch * sum(lengths[1:])
        rounds = self._rounds(rate, lengths)
        self.progress.left["training"] = self.progress.left["start"] = 0
        return rounds, self._balance(rounds)
