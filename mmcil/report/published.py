"""Published scores from Cermelli's thesis (2023), for runs with the same protocol and data."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from mmcil.report.aggregate import Row, Spread
from mmcil.report.comparison import Task

AS_PUBLISHED = {
    "published_data": True,
    "smoke": False,
    "scored_on": "validation images",
    "tta": False,
}


class Published(NamedTuple):
    """One method's published scores, and what a reader must know about them."""

    label: str
    scores: dict[str, Spread]
    note: str


@cache
def tables() -> list[dict[str, Any]]:
    """Return each table's number, protocol, and columns."""
    return json.loads(files(__package__).joinpath("published.json").read_bytes())


def protocol_facts(protocol: Mapping[str, Any]) -> dict[str, Any]:
    """Return a protocol with the sizes of its steps, by which the tables tell tasks apart."""
    return {**protocol, "step_sizes": [len(g) for g in protocol.get("classes") or () if g]}


def _follows(row: Row, wanted: Mapping[str, Any]) -> bool:
    folds = sorted({run.protocol["fold"] for run in row.runs if "fold" in run.protocol})
    facts = {**protocol_facts(row.runs[0].protocol), "folds": folds}
    if facts.get("backbone") == "LeakyResNet 101" and facts.get("head") == "DeepLabV3Head":
        # This is the authors' own network, which published.json lists under stock names.
        facts["backbone"] = "ResNet 101"
        facts["head"] = "ASPPHead" if wanted.get("head") == "ASPPHead" else facts["head"]
    return all(facts.get(key) == value for key, value in wanted.items())


def published_rows(task: Task) -> Iterator[Published]:
    """Yield the published rows of a task."""
    for table in tables() if task.protocol.get("published_data") else ():
        for column in table["columns"]:
            wanted = {**AS_PUBLISHED, **table["protocol"], **column["protocol"]}
            if not any(_follows(row, wanted) for row in task.rows):
                continue
            for method, values in column["rows"].items():
                source = "quoted in" if method in table["quoted"] else "published in"
                scores = dict(zip(column["metrics"], map(Spread, values), strict=True))
                note = table.get("note", "")
                yield Published(f"{method}, {source} Table {table['table']}", scores, note)
