"""One progress bar over all of ``extend``'s stages, with an estimate of the time that is left."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from tqdm import tqdm

T = TypeVar("T")

GUESSES = {
    "pass": 1.0,
    "features": 4.0,
    "stored features": 0.05,
    "labelling": 0.3,
    "synthesis": 0.4,
    "start": 50.0,
    "training": 1.5,
}
"""The assumed time per image of each kind of work, in forward passes, until it is measured."""
LEAST_MEASURED = 3
LOG_SECONDS = 60


class Progress:
    """Knows how much of each kind of work is left, and measures how long each kind takes.

    On a terminal it draws a bar. Elsewhere it writes a line for each stage, and each minute.
    """

    def __init__(self) -> None:
        self.left: dict[str, float] = defaultdict(float)
        self._seconds: dict[str, float] = defaultdict(float)
        self._done: Counter[str] = Counter()
        self._started = self._latest = self._logged = time.monotonic()
        self._stage, self._bar = "", None
        if is_main_process() and sys.stderr.isatty():
            self._bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar:24}| {desc}")

    def _measured(self, kind: str) -> float | None:
        enough = self._done[kind] >= (1 if kind == "start" else LEAST_MEASURED)
        return self._seconds[kind] / self._done[kind] if enough else None

    def seconds_left(self) -> float | None:
        """Return the estimate, or None until some passes of the model have been timed."""
        if (one_pass := self._measured("pass")) is None:
            return None
        return sum(
            max(count, 0) * (self._measured(kind) or GUESSES[kind] * one_pass)
            for kind, count in self.left.items()
        )

    def _show(self, always: bool) -> None:
        now, left = time.monotonic(), self.seconds_left()
        pause = LOG_SECONDS if self._bar is None else 0.2
        if not is_main_process() or (not always and now < self._logged + pause):
            return
        self._logged, spent = now, now - self._started
        share = 0 if left is None else spent / (spent + left)
        estimate = "" if left is None else f", up to {tqdm.format_interval(left)} left"
        text = f"{tqdm.format_interval(spent)}{estimate}: {self._stage}"
        if self._bar is None:
            print(f"{share:4.0%} {text}", file=sys.stderr, flush=True)
        else:
            self._bar.n = share
            self._bar.set_description_str(text)

    def begin(self, stage: str) -> None:
        """Name the work that follows."""
        changed, self._stage, self._latest = stage != self._stage, stage, time.monotonic()
        self._show(always=changed)

    def advance(self, kind: str, count: int = 1) -> None:
        """Record that ``count`` images of one kind of work took the time since the last call."""
        now = time.monotonic()
        self._seconds[kind] += now - self._latest
        self._done[kind] += count
        self.left[kind] -= count
        self._latest = now
        self._show(always=False)

    def over(self, items: Iterable[T], kind: str) -> Iterator[T]:
        """Yield the items, and advance by one image after each."""
        self._latest = time.monotonic()
        for item in items:
            yield item
            self.advance(kind)

    def note(self, text: str) -> None:
        """Print a line above the bar."""
        if is_main_process():
            tqdm.write(text, file=sys.stderr)

    def close(self) -> None:
        """End the bar where it stands."""
        if self._bar is not None:
            self._show(always=True)
            self._bar.close()


class ProgressHook(Hook):
    """Advances the progress bar as a Runner trains and tests."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def before_train(self, runner: Any) -> None:
        self.progress.advance("start")
        self.batch = runner.train_dataloader.sampler.total_batch
        self.progress.left["training"] -= runner.iter * self.batch

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self.progress.advance("training", self.batch)

    def before_test(self, runner: Any) -> None:
        self.progress.advance("start")

    def after_test_iter(self, runner: Any, *args: Any, outputs: Any = (), **kwargs: Any) -> None:
        self.progress.advance("pass", len(outputs))
