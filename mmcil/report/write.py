"""``mmcil report``."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mmcil.errors import InputError
from mmcil.output import Output, numbered
from mmcil.report import formats
from mmcil.report.comparison import Benchmark, compare
from mmcil.report.runs import find_runs
from mmcil.report.table import benchmark_tables, class_table

SUFFIXES = (".html", ".md", ".csv", ".tex", ".txt", ".pdf", ".png")
PAGE, ORIGIN = "report.html", "report"


def _as_tables(
    benchmarks: Sequence[Benchmark], problems: Sequence[str], suffix: str, per_class: bool
) -> str:
    tables = [table for benchmark in benchmarks for table in benchmark_tables(benchmark)]
    if per_class:
        tables += [class_table(b, task, task.rows) for b in benchmarks for task in b.tasks]
    if suffix == ".tex":
        remarks = "".join(f"% {formats.one_line(problem)}\n" for problem in problems)
        return formats.LATEX_START + remarks + "\n\n".join(map(formats.as_latex, tables)) + "\n"
    if suffix == ".md":
        parts = [*map(formats.as_markdown, tables), *map(formats.markdown_text, problems)]
    else:
        parts = [*map(formats.as_text, tables), *map(formats.one_line, problems)]
    return "\n\n".join(parts) + "\n"


def _as_file(
    benchmarks: Sequence[Benchmark], problems: Sequence[str], suffix: str, per_class: bool
) -> bytes:
    if suffix in (".pdf", ".png"):
        from mmcil.report import page, plots  # The plotting library is slow to import.

        if not (charts := page.titled_charts(benchmarks)):
            raise InputError("The runs have no score to plot.")
        return plots.picture([(task.label, chart) for task, chart in charts], suffix[1:])
    if suffix == ".csv":
        return formats.as_csv(benchmarks).encode(errors="replace")
    return _as_tables(benchmarks, problems, suffix, per_class).encode(errors="replace")


def _pictures_of(page: str) -> str:
    return f"{Path(page).stem}_pictures"


def _write_html(
    benchmarks: Sequence[Benchmark], problems: Sequence[str], path: Path, single_file: bool
) -> None:
    from mmcil.report.page import as_html

    folder, output = _pictures_of(path.name), Output(path.parent, ORIGIN)
    page, files = as_html(benchmarks, problems, None if single_file else folder)
    output.claim([path.name])
    pictures = Output(path.with_name(folder), ORIGIN)
    output.claim([folder] * pictures.folder.is_symlink())
    pictures.claim(files)
    pictures.clear()
    for name, content in files.items():
        pictures.write(name, content)
    output.write(path.name, page.encode(errors="replace"))


def write_page(folders: Path | Sequence[Path], work_dir: Path) -> str:
    """Write a work folder's ``report.html``, under a numbered name if the user has such a file."""

    def is_free(name: str) -> bool:
        pictures = Output(work_dir / _pictures_of(name), ORIGIN)
        theirs = (own.name for own in pictures.folder.glob("[!.]*"))
        unusable = pictures.folder.is_symlink() or pictures.folder.is_file()
        obstacles = Output(work_dir, ORIGIN).obstacle(name), *map(pictures.obstacle, theirs)
        return not unusable and not any(obstacles)

    return make_report(folders, work_dir / next(filter(is_free, numbered(PAGE))))


def make_report(
    folders: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    per_class: bool = False,
    single_file: bool = False,
) -> str:
    """Compare runs. Return their tables as text, or write ``out`` and return its path.

    A run that is damaged or has no scores yet is named, and the others still appear.

    Args:
        folders: Folders of runs or sweeps, or results files.
        out: The file to write: ``.html``, ``.md``, ``.csv``, ``.tex`` or ``.txt``, or for the
            plots ``.pdf`` or ``.png``.
        per_class: Add a table by class. The page and the CSV file always have one.
        single_file: Put the pictures into the page, and not into a folder beside it.
    """
    suffix = ".txt" if out is None else Path(out).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"--out is {out}. End it with one of {', '.join(SUFFIXES)}.")
    if single_file and suffix != ".html":
        raise InputError("--single-file applies to a page. Add --out report.html, or leave it out.")
    runs, problems = find_runs([folders] if isinstance(folders, (str, Path)) else folders)
    if not runs:
        raise InputError("\n".join([*problems, "No run has scores to report."]))
    if out is None:
        return _as_file(compare(runs), problems, suffix, per_class).decode()
    path = Path(out).expanduser()
    if suffix == ".html":
        _write_html(compare(runs), problems, path, single_file)
    else:
        content = _as_file(compare(runs), problems, suffix, per_class)
        Output(path.parent, ORIGIN).write(path.name, content)
    for problem in problems:
        print(formats.one_line(problem), file=sys.stderr)
    return str(out)
