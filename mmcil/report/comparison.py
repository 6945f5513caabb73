"""Sorts runs into benchmarks, tasks and rows, so that only like is averaged with like."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmcil.report.aggregate import Row
from mmcil.report.runs import Run

REPEATS = ("seed", "fold", "trial", "processes")
"""Runs that differ in these protocol keys alone are averaged."""
TASK_KEYS = ("task", "setting", "order", "shots", "strict", "classes")
"""Runs that differ in these protocol keys go into different columns of a table."""
METHOD_KEYS = (
    "method",
    "labels",
    "annotations",
    "old_tags",
    "cycles",
    "inference",
    "tta",
    "head",
    "precision",
    "effective_batch",
    "norm_batch",
)
"""These keys and the config tell rows apart. Any other protocol key starts another table."""
MOST_KEYS_NAMED = 4

Facts = Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """One split of the classes, with a row for each method and variant that ran on it."""

    label: str
    rows: list[Row]

    @property
    def protocol(self) -> Facts:
        return self.rows[0].runs[0].protocol


@dataclass(frozen=True)
class Benchmark:
    """Tasks that were scored alike. ``difference`` says what sets it apart from the others."""

    tasks: list[Task]
    difference: str

    @property
    def protocol(self) -> Facts:
        return self.tasks[0].protocol

    @property
    def title(self) -> str:
        smoke = " (smoke run)" if self.protocol.get("smoke") else ""
        return f"{self.protocol.get('dataset') or 'Results'}{smoke}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _grouped(runs: Iterable[Run], facts: Callable[[Run], Facts]) -> list[tuple[Facts, list[Run]]]:
    groups: dict[str, tuple[Facts, list[Run]]] = {}
    for run in runs:
        own = facts(run)
        groups.setdefault(_text(own), (own, []))[1].append(run)
    return list(groups.values())


def _differing_keys(facts: Sequence[Facts]) -> list[str]:
    keys = dict.fromkeys(key for own in facts for key in own)
    return [key for key in keys if any(own.get(key) != facts[0].get(key) for own in facts)]


def _describe_values(values: Facts, most: int = MOST_KEYS_NAMED) -> str:
    """Format values as ``key=value``, shortening dotted keys where that is unambiguous."""
    ends = Counter(key.rpartition(".")[2] for key in values)
    words = []
    for key, value in list(values.items())[:most]:
        end, text = key.rpartition(".")[2], "unset" if value is None else _text(value)
        name = ".".join(key.split(".")[-2:]) if ends[end] == 1 else key
        words.append(f"{name}={text if len(text) <= 80 else text[:77] + '...'}")
    more = len(values) - most
    return ", ".join(words) + (f" and {more} more" if more > 0 else "")


def _task_facts(run: Run) -> Facts:
    facts = {key: run.protocol.get(key) for key in TASK_KEYS}
    # A cycle of self-training adds no class, and each fold has other ones.
    groups = [group for group in facts["classes"] or () if group]
    facts["classes"] = [len(group) for group in groups] if "fold" in run.protocol else groups
    return facts


def _task_label(run: Run) -> str:
    protocol = run.protocol
    sizes = [len(group) for group in protocol.get("classes") or () if group]
    split = "-".join(map(str, sizes[:2])) + (f" in {len(sizes)} steps" if len(sizes) > 2 else "")
    if "unseen" in protocol:
        split = f"{len(protocol['unseen'])} unseen"
    words = [protocol.get("task") or split, protocol.get("setting") if len(sizes) != 1 else None]
    words += [f"{protocol['shots']}-shot"] if "shots" in protocol else []
    words += [f"{key} {protocol[key]}" for key in ("order", "strict") if protocol.get(key)]
    return " ".join(str(word) for word in words if word) or "results"


def _row_facts(run: Run) -> Facts:
    own = {key: run.protocol.get(key) for key in METHOD_KEYS}
    return {**own, **run.settings, "progress": run.progress}


def _rows(runs: Sequence[Run]) -> list[Row]:
    by_method = defaultdict(list)
    for facts, same in _grouped(runs, _row_facts):
        by_method[str(facts["method"] or "run")].append((facts, same))
    rows, used = [], Counter[str]()
    for method, groups in by_method.items():
        keys = [key for key in _differing_keys([facts for facts, _ in groups]) if key != "progress"]
        # A key that both the protocol and the config record is named once.
        if "train_dataloader.batch_size" in keys:
            keys = [key for key in keys if key not in ("effective_batch", "norm_batch")]
        for facts, same in groups:
            varied = {key: facts.get(key) for key in keys}
            remarks = "; ".join(filter(None, [_describe_values(varied), facts["progress"]]))
            label = f"{method} ({remarks})" if remarks else method
            used[label] += 1
            rows.append(Row(same, label + f" #{used[label]}" * (used[label] > 1), varied))
    return rows


def _tasks(runs: Sequence[Run]) -> list[Task]:
    tasks, used = [], Counter[str]()
    for _, same in _grouped(runs, _task_facts):
        used[label := _task_label(same[0])] += 1
        others = f" (other classes, #{used[label]})" * (used[label] > 1)
        tasks.append(Task(label + others, _rows(same)))
    return tasks


def compare(runs: Sequence[Run]) -> list[Benchmark]:
    """Return the runs' benchmarks, in the order in which they first appear."""
    within = (*REPEATS, *TASK_KEYS, *METHOD_KEYS)
    groups = _grouped(runs, lambda run: {k: v for k, v in run.protocol.items() if k not in within})
    keys = _differing_keys([facts for facts, _ in groups])
    # Every key is named here, since any of them may be the only difference between two tables.
    return [
        Benchmark(_tasks(same), _describe_values({key: facts.get(key) for key in keys}, len(keys)))
        for facts, same in groups
    ]
