"""Lays results out as tables of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmcil.report.aggregate import FORGETTING, OVER_STEPS, WITH_BACKGROUND, Row, Spread, averaged
from mmcil.report.comparison import Benchmark, Task
from mmcil.report.published import published_rows
from mmcil.report.runs import Results, Run

MEANS = ("old", "new", "all")
TASKS_PER_TABLE = 3
EXTRAS = {
    "hm": "hm is the harmonic mean of the averaged old and new.",
    "avg": "avg is the mean of old and new.",
    "avg_s": "avg_s is the mean of all over the steps after the first.",
    "crf/all": "crf/all is all after a dense CRF.",
    "second/all": "second/ is on the second validation set.",
    "second/new": "",
}
ACROSS_STEPS = {
    FORGETTING: "forgetting is the mean of best minus last score over the earlier steps' classes.",
    f"{OVER_STEPS}all": "steps: is the mean over the steps after the first.",
}


@dataclass
class Table:
    """A table of text. The first cell of each row is its label.

    Attributes:
        groups: Pairs of a heading, which may be empty, and its column names.
        published: The labels of the rows that quote published scores.
    """

    title: str
    corner: str
    groups: list[tuple[str, list[str]]]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    published: set[str] = field(default_factory=set)

    @property
    def header(self) -> list[str]:
        """The columns' names, each with its heading if there are several."""
        several = len(self.groups) > 1
        names = [f"{h} {c}" if several else c for h, columns in self.groups for c in columns]
        return [self.corner, *names]


def caption(protocol: Mapping[str, Any]) -> str:
    """Say what the scores are, and which classes each mean covers."""
    metric, on = protocol.get("metric", "Scores"), protocol.get("scored_on", "validation images")
    background = "with" if protocol.get("background_in_means") else "without"
    scope = f", {background} background," if metric == "mIoU" else ""
    groups = "old: the first step's classes; new: all added since; all: both."
    if "cycles" in protocol:
        groups = "old: the seen classes; new: the unseen ones; all: both."
    notes = [f"{metric} in percent{scope} on {on}.", groups]
    if protocol.get("smoke"):
        notes.append("Smoke run: the scores mean nothing.")
    if protocol.get("published_data") is False:
        notes.append("Not the published data set.")
    return " ".join(notes)


def _metrics(runs: Sequence[Run]) -> list[str]:
    present = {k for r in runs for e in r.steps for k, v in e["metrics"].items() if v is not None}
    weak = any(run.protocol.get("labels") in ("points", "scribbles") for run in runs)
    return [*MEANS, *(name for name in EXTRAS if name in present), *["pixel_accuracy"] * weak]


def _columns(rows: Sequence[Row]) -> list[str]:
    runs = [run for row in rows for run in row.runs]
    columns, longest = _metrics(runs), max(len(run.steps) for run in runs)
    averages = ("old", "new", "hm") if "shots" in runs[0].protocol else ("all",)
    over_steps = [OVER_STEPS + key for key in averages if longest > 2 and "avg_s" not in columns]
    return [*columns, *[FORGETTING] * (longest > 1), *over_steps]


def _column_title(column: str) -> str:
    return column.replace(OVER_STEPS, "steps: ").replace(WITH_BACKGROUND, "all with background")


def _cells(scores: Mapping[str, Spread], columns: Sequence[str]) -> list[str]:
    return [str(scores.get(column, Spread())) for column in columns]


def _column_notes(columns: Sequence[str]) -> list[str]:
    shown = {f"{OVER_STEPS}all" if c.startswith(OVER_STEPS) else c for c in columns}
    return [text for key, text in {**EXTRAS, **ACROSS_STEPS}.items() if text and key in shown]


def steps_table(results: Results) -> Table:
    """Return one row per step of a run."""
    run = Run(results)
    columns = _metrics([run])
    rows = [[str(e["step"]), *_cells(averaged([e["metrics"]]), columns)] for e in run.steps]
    return Table("", "step", [("", columns)], rows, [caption(run.protocol)])


def runs_table(named: Mapping[str, Sequence[Results]]) -> Table:
    """Return the last step's mean ± sample standard deviation over each name's runs."""
    rows = [Row([*map(Run, runs)], name) for name, runs in named.items()]
    columns = _columns(rows) if rows else []
    lines = [[row.label, *_cells(row.scores, columns), str(len(row.runs))] for row in rows]
    notes = [*dict.fromkeys(caption(row.runs[0].protocol) for row in rows), *_column_notes(columns)]
    return Table("", "run", [("", [*map(_column_title, columns), "runs"])], lines, notes)


def _methods_by_task(benchmark: Benchmark, tasks: Sequence[Task]) -> Table:
    published = [{row.label: row for row in published_rows(task)} for task in tasks]
    labels = dict.fromkeys(row.label for task in tasks for row in task.rows)
    theirs = dict.fromkeys(label for rows in published for label in rows)
    lines = {label: [label] for label in {**labels, **theirs}}
    groups, notes = [], [caption(benchmark.protocol)]
    for task, quoted in zip(tasks, published, strict=True):
        columns = _columns(task.rows)
        published_keys = dict.fromkeys(key for row in quoted.values() for key in row.scores)
        columns += [key for key in published_keys if key not in columns]
        groups.append((task.label, [*map(_column_title, columns), "runs"]))
        cells = {row.label: [*_cells(row.scores, columns), str(len(row.runs))] for row in task.rows}
        cells |= {label: [*_cells(row.scores, columns), ""] for label, row in quoted.items()}
        for label, line in lines.items():
            line += cells.get(label, [""] * (len(columns) + 1))
        notes += [*_column_notes(columns), *(row.note for row in quoted.values())]
    if any(len(row.runs) > 1 for task in tasks for row in task.rows):
        notes.append("± is the sample standard deviation over seeds, folds and trials.")
    if theirs:
        notes.append(
            "Tables are those of Cermelli's thesis (2023); their figures are not our runs."
        )
    if benchmark.difference:
        notes.append(f"Kept apart from the other tables by: {benchmark.difference}.")
    title = benchmark.title + (f": {tasks[0].label}" if len(tasks) == 1 else "")
    notes = list(filter(None, dict.fromkeys(notes)))
    return Table(title, "method", groups, list(lines.values()), notes, set(theirs))


def _by_group(benchmark: Benchmark, task: Task) -> Table:
    columns = list(dict.fromkeys(span for row in task.rows for span in row.by_group))
    title = f"{benchmark.title}: {task.label}, by each step's classes"
    lines = [[row.label, *_cells(row.by_group, columns)] for row in task.rows]
    note = "After the last step. Classes are numbered as they were added, without background."
    return Table(title, "method", [("", columns)], lines, [note])


def class_table(benchmark: Benchmark, task: Task, rows: Sequence[Row]) -> Table:
    """Return each class's last score, and how much of its best it has lost."""
    names = dict.fromkeys(name for row in rows for name in row.per_class)
    columns = [scores for row in rows for scores in (row.per_class, row.forgotten)]
    lines = [[name, *(str(scores.get(name, Spread())) for scores in columns)] for name in names]
    groups = [(row.label, ["score", FORGETTING]) for row in rows]
    return Table(f"{benchmark.title}: {task.label}, by class", "class", groups, lines)


def benchmark_tables(benchmark: Benchmark) -> Iterator[Table]:
    """Yield the methods by task, a few tasks at a time, and then each long task's steps."""
    for start in range(0, len(benchmark.tasks), TASKS_PER_TABLE):
        yield _methods_by_task(benchmark, benchmark.tasks[start : start + TASKS_PER_TABLE])
    for task in benchmark.tasks:
        if any(len(row.by_group) > 2 for row in task.rows):
            yield _by_group(benchmark, task)
