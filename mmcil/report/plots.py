"""Line charts of scores across steps, or against a swept key."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmcil.report.aggregate import Row, Spread
from mmcil.report.comparison import Task
from mmcil.report.formats import one_line

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mmcil",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
}
UNDATED: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
MARKERS = "osD^vP*X"
MOST_LINES = 12
LONGEST_LABEL = 46


class Chart(NamedTuple):
    """A line chart. ``lines`` maps each line's name to its ``(x, score)`` points."""

    axis: str
    metric: str
    lines: dict[str, list[tuple[Any, Spread]]]


def _metrics(rows: Sequence[Row]) -> list[str]:
    defined = {key for row in rows for key, score in row.scores.items() if score.mean is not None}
    return [key for key in ("hm", "all", "old", "new") if key in defined]


def _across_steps(row: Row, metric: str) -> list[tuple[Any, Spread]]:
    return [(step, scores.get(metric, Spread())) for step, scores in row.by_step.items()]


def _chart_against_key(rows: Sequence[Row], key: str, metric: str) -> Chart:
    lines = defaultdict(list)
    for row in (row for row in rows if key in row.varied and not row.runs[0].progress):
        others = [f"{k.rpartition('.')[2]}={v}" for k, v in row.varied.items() if k != key]
        name = " ".join([str(row.runs[0].protocol.get("method") or "run"), *others])
        lines[name].append((row.varied[key], row.scores.get(metric, Spread())))
    return Chart(key, metric, dict(list(lines.items())[:MOST_LINES]))


def task_charts(task: Task, best: Sequence[Row]) -> Iterator[Chart]:
    """Yield the charts of a task. Only the ``best`` rows are drawn across steps."""
    metrics = _metrics(task.rows)
    if len(task.rows) == 1:
        yield Chart("step", "score", {key: _across_steps(best[0], key) for key in metrics})
        return
    for metric in metrics:
        lines = {row.label: _across_steps(row, metric) for row in best[:MOST_LINES]}
        yield Chart("step", metric, lines)
    for key in dict.fromkeys(key for row in task.rows for key in row.varied):
        charts = [_chart_against_key(task.rows, key, metric) for metric in metrics]
        yield from (chart for chart in charts if any(len(p) > 1 for p in chart.lines.values()))


def shots_charts(tasks: Sequence[Task]) -> Iterator[Chart]:
    """Yield charts of score against the number of shots, with one point per task."""
    few_shot = [task for task in tasks if "shots" in task.protocol]
    if len({task.protocol["shots"] for task in few_shot}) < 2:
        return
    for metric in _metrics(few_shot[0].rows):
        lines = defaultdict(list)
        for task in few_shot:
            shots = task.protocol["shots"]
            for row in task.rows:
                name = f"{row.label}, {task.label.replace(f' {shots}-shot', '')}"
                lines[name].append((shots, row.scores.get(metric, Spread())))
        yield Chart("scenario.shots", metric, dict(list(lines.items())[:MOST_LINES]))


def _draw(axes: Any, chart: Chart) -> None:
    positions = [x for points in chart.lines.values() for x, _ in points]
    numeric = all(type(x) in (int, float) for x in positions)
    handles = []
    for number, points in enumerate(chart.lines.values()):
        placed = [(x if numeric else one_line(str(x))[:24], y) for x, y in points]
        known = sorted(((x, y) for x, y in placed if y.mean is not None), key=lambda p: p[0])
        xs, means = [x for x, _ in known], [y.mean for _, y in known]
        errors, marker = [y.deviation or 0 for _, y in known], MARKERS[number % len(MARKERS)]
        handles.append(axes.errorbar(xs, means, errors, marker=marker, clip_on=False)[0])
    if numeric and positions and 0 < 50 * min(positions) <= max(positions) and chart.axis != "step":
        axes.set_xscale("log")
        axes.set_xticks(sorted(set(positions)), [f"{x:g}" for x in sorted(set(positions))])
        axes.minorticks_off()
    elif all(type(x) is int for x in positions):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel=chart.axis, ylabel=f"{chart.metric} (%)", ylim=(0, None))
    axes.grid(alpha=0.25)
    names = [one_line(name).lstrip("_")[:LONGEST_LABEL] for name in chart.lines]
    columns = 3 if max(map(len, names), default=0) < 14 else 1
    place = dict(loc="upper center", bbox_to_anchor=(0.5, -0.18))
    axes.legend(handles, names, ncols=columns, frameon=False, **place)


def picture(charts: Sequence[tuple[str, Chart]], kind: str) -> bytes:
    """Return titled charts, three to a row, as an ``svg``, ``pdf`` or ``png`` file."""
    columns = min(len(charts), 3)
    rows = -(-len(charts) // columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure((4.6 * columns, 3.1 if rows == 1 else 5.2 * rows))
        figure.subplots_adjust(hspace=0.9, wspace=0.25)
        for number, (title, chart) in enumerate(charts, 1):
            _draw(figure.add_subplot(rows, columns, number, title=one_line(title)), chart)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=150, bbox_inches="tight", metadata=UNDATED[kind])
    return file.getvalue()
