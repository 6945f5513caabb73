"""The HTML report. The user's images and their names go into a separate folder by default."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmcil.files import read_record
from mmcil.report import plots, verdict
from mmcil.report.aggregate import Row
from mmcil.report.comparison import Benchmark, Task
from mmcil.report.evidence import DESTINATIONS, Galleries, pixel_flows
from mmcil.report.runs import Run
from mmcil.report.table import benchmark_tables, class_table

# Limits that keep the page fast. The tables and the CSV file still have every run.
MOST_TASKS, MOST_ROWS, MOST_CHARTS = 12, 12, 40
SCRIPT = "galleries.js"


def best_rows(task: Task) -> list[Row]:
    """Return the rows to show in detail, in their own order."""

    def standing(row: Row) -> tuple[bool, float]:
        score = row.scores.get("hm") or row.scores.get("all")
        return not row.runs[0].progress, (score and score.mean) or 0

    best = sorted(task.rows, key=standing, reverse=True)[:MOST_ROWS]
    return [row for row in task.rows if row in best]


def titled_charts(benchmarks: Sequence[Benchmark]) -> list[tuple[Task, plots.Chart]]:
    """Return each chart with its task. Charts across tasks go with the benchmark's first task."""
    charts = []
    for benchmark in benchmarks:
        charts += [(benchmark.tasks[0], chart) for chart in plots.shots_charts(benchmark.tasks)]
        for task in benchmark.tasks[:MOST_TASKS]:
            charts += [(task, chart) for chart in plots.task_charts(task, best_rows(task))]
    return charts[:MOST_CHARTS]


def _heat_map(row: Row) -> dict[str, Any]:
    columns = [row.per_class_at(position) for position in range(len(row.by_step))]
    cells = {name: [c[name].mean if name in c else None for c in columns] for name in row.per_class}
    return dict(label=row.label, steps=list(row.by_step), cells=cells)


def _details(
    benchmark: Benchmark, task: Task, charts: Sequence[plots.Chart], galleries: Galleries
) -> dict[str, Any]:
    rows, by_axis = best_rows(task), defaultdict(list)
    for chart in charts:
        svg = base64.b64encode(plots.picture([("", chart)], "svg")).decode()
        by_axis[chart.axis].append((chart.metric, svg))
    return dict(
        title=f"{benchmark.title}: {task.label}",
        left_out=len(task.rows) - len(rows),
        charts=by_axis,
        classes=class_table(benchmark, task, rows),
        heat_maps=[_heat_map(row) for row in rows],
        flows={row.label: flows for row in rows if (flows := pixel_flows(row))},
        galleries=galleries.views(rows),
    )


def _verdict(run: Run) -> list[verdict.Section]:
    """Return the verdict of an ``extend`` run, which replaces the benchmark tables."""
    path = run.folder / verdict.SUMMARY
    record = read_record(path) if path.exists() else {}
    return verdict.sections(record) if "exported" in record else []


@cache
def _templates() -> Environment:
    options: Any = dict(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return Environment(loader=PackageLoader("mmcil.report"), autoescape=True, **options)


def _gallery_files(
    views: Sequence[Any], galleries: Galleries, folder: str | None
) -> dict[str, bytes]:
    """Return the gallery script and its pictures. With no ``folder``, it embeds the pictures."""
    files, names = {}, dict[str, str]()

    def address(picture: str, kind: str) -> str:
        content = base64.b64decode(picture)
        if folder is None:
            return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        files[name := names.setdefault(picture, f"{len(names)}.{kind}")] = content
        return f"{quote(folder)}/{name}"

    macros: Any = _templates().get_template("gallery.html").module
    photos = galleries.photos.items()
    styles = "".join(f".photo{n}{{background-image:url({address(x, 'jpeg')})}}" for x, n in photos)
    rendered = [str(macros.views(view, address)) for view in views]
    script = _templates().get_template(SCRIPT).render(styles=styles, galleries=rendered)
    return {**files, SCRIPT: script.encode(errors="replace")}


def as_html(
    benchmarks: Sequence[Benchmark], problems: Sequence[str], folder: str | None
) -> tuple[str, dict[str, bytes]]:
    """Return the page and the files to put in ``folder``. With no folder, the page embeds them."""
    tasks = [(benchmark, task) for benchmark in benchmarks for task in benchmark.tasks]
    charts, galleries = titled_charts(benchmarks[:MOST_TASKS]), Galleries()
    details = [
        _details(benchmark, task, [chart for own, chart in charts if own is task], galleries)
        for benchmark, task in tasks[:MOST_TASKS]
    ]
    runs = [run for _, task in tasks for row in task.rows for run in row.runs]
    views = [own["galleries"] for own in details if own["galleries"]]
    files = _gallery_files(views, galleries, folder) if views else {}
    template = _templates().get_template("page.html")
    page = template.render(
        verdict=_verdict(runs[0]) if len(runs) == 1 else [],
        tables=[table for benchmark in benchmarks for table in benchmark_tables(benchmark)],
        problems=problems,
        details=details,
        tasks_left_out=len(tasks) - len(details),
        pictures=folder,
        script_address=files and folder and f"{quote(folder)}/{SCRIPT}",
        script="" if folder else files.pop(SCRIPT, b"").decode(),
        destinations=DESTINATIONS,
    )
    return page, files
