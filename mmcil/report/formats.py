"""Renders tables as plain text, Markdown, LaTeX and CSV, escaping names for each format."""

import csv
import io
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prettytable import PrettyTable

from mmcil.report.aggregate import Spread
from mmcil.report.comparison import Benchmark
from mmcil.report.published import published_rows
from mmcil.report.table import Table, caption

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, these would be read as part of the line break before.
    "[": "{[}",
    "*": "{*}",
}
LATEX_START = "% Needs \\usepackage{booktabs,graphicx}.\n"


def one_line(text: str) -> str:
    """Replace line breaks and other control characters with spaces."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def as_text(table: Table) -> str:
    """Return a table for a terminal."""
    # The names are a plain row, since PrettyTable refuses two columns of one name.
    grid = PrettyTable(header=False, align="r")
    if len(table.groups) > 1:
        headings = [h * (i == 0) for h, columns in table.groups for i in range(len(columns))]
        grid.add_row(["", *map(one_line, headings)])
    grid.add_row([table.corner, *(c for _, columns in table.groups for c in columns)], divider=True)
    grid.add_rows([[one_line(row[0]), *row[1:]] for row in table.rows])
    grid.align = "r"
    grid.align[grid.field_names[0]] = "l"
    notes = [textwrap.fill(one_line(note), 100) for note in table.notes]
    return "\n".join(filter(None, [one_line(table.title), grid.get_string(), *notes]))


def markdown_text(text: str) -> str:
    """Escape what Markdown or its inline HTML would act on."""
    return re.sub(r"([\\`*_\[\]<>|#&~$!@])", r"\\\1", one_line(text))


def as_markdown(table: Table) -> str:
    """Return a table with its title and notes."""

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    rule = "|---|" + "--:|" * (len(table.header) - 1)
    grid = "\n".join([line(table.header), rule, *map(line, table.rows)])
    parts = [f"## {markdown_text(table.title)}", grid, markdown_text(" ".join(table.notes))]
    return "\n\n".join(filter(None, parts))


def latex_text(text: str) -> str:
    """Escape what LaTeX would act on."""
    return "".join(LATEX.get(character, character) for character in one_line(text))


def as_latex(table: Table) -> str:
    """Return a booktabs table that shrinks to the line's width."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    columns = [c for _, own in table.groups for c in own]
    headings, rules, start = [""], [], 2
    for heading, own in table.groups:
        headings.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{latex_text(heading)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + len(own) - 1}}}")
        start += len(own)
    ours = [row for row in table.rows if row[0] not in table.published]
    theirs = [row for row in table.rows if row[0] in table.published]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(' '.join([f'{table.title}.', *table.notes]))}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
            r"\toprule",
            *([" & ".join(headings) + r" \\", "".join(rules)] if len(table.groups) > 1 else []),
            line([table.corner, *columns]),
            r"\midrule",
            *map(line, ours),
            *([r"\midrule", *map(line, theirs)] if theirs else []),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def _escape_formula(value: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would otherwise run as a formula."""
    starts_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if starts_formula else value


def _figures(scores: Mapping[str, Spread], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, (centre, deviation) in scores.items():
        for suffix, value in (("", centre), ("_sd", deviation)):
            if value is not None:
                yield f"{prefix}{key}{suffix}", value


def as_csv(benchmarks: Sequence[Benchmark]) -> str:
    """Return one line per method and task, with every figure unrounded."""
    records: list[dict[str, Any]] = []
    for benchmark in benchmarks:
        for task in benchmark.tasks:
            where = dict(dataset=benchmark.title, task=task.label)
            about = dict(protocol=f"{caption(task.protocol)} {benchmark.difference}".strip())
            for row in task.rows:
                record = {"method": row.label, **where, "runs": len(row.runs), **about}
                record.update(_figures(row.scores))
                record.update(_figures(row.per_class, "class/"))
                record.update(_figures(row.forgotten, "forgetting/"))
                records.append(record)
            for found in published_rows(task):
                records.append({"method": found.label, **where, **dict(_figures(found.scores))})
    columns = list(dict.fromkeys(key for record in records for key in record))
    text = io.StringIO()
    lines: list[list[Any]] = [columns, *([*map(record.get, columns)] for record in records)]
    csv.writer(text).writerows([*map(_escape_formula, line)] for line in lines)
    return text.getvalue()
