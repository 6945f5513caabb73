"""Report details from a run's step folders: pixel confusion and preview images."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mmcil.errors import InputError
from mmcil.files import PREVIEWS, STEP_RECORD, read_record, step_folder
from mmcil.report.aggregate import Row
from mmcil.report.runs import Run

DESTINATIONS = ("kept", "background", "a new class", "another old class")
GALLERY_IMAGES = 12
MOST_METHODS = 8


class Strip(NamedTuple):
    """One image of a gallery: its photo's number and shape, a caption, and titled drawings."""

    photo: int
    aspect: float
    caption: str
    drawings: list[tuple[str, Mapping[str, Any] | None]]


def _step_file(run: Run, step: int, name: str) -> dict[str, Any]:
    """Read a step's record, or return ``{}`` if the run was copied without its steps."""
    with suppress(InputError, OSError):
        return read_record(step_folder(run.folder, step) / name)
    return {}


def pixel_flows(row: Row) -> dict[str | None, list[float]]:
    """Return the percentage of each old class's pixels per ``DESTINATIONS``. None is the total."""
    counts: dict[str | None, list[int]] = {None: [0] * len(DESTINATIONS)}
    for run in row.runs:
        last = run.steps[-1]
        names, record = list(last["per_class"]), _step_file(run, last["step"], STEP_RECORD)
        background, new = run.protocol.get("background"), set(record.get("new", ()))
        places = [1 if name == background else 2 if c in new else 3 for c, name in enumerate(names)]
        confusion = record.get("confusion", ()) if new else ()
        for truth, predicted in enumerate(confusion if len(confusion) == len(names) else ()):
            if places[truth] == 3:
                own = counts.setdefault(names[truth], [0] * len(DESTINATIONS))
                for label, pixels in enumerate(predicted):
                    for total in (own, counts[None]):
                        total[0 if label == truth else places[label]] += pixels
    return {name: [100 * n / sum(own) for n in own] for name, own in counts.items() if sum(own)}


class Galleries:
    """Builds galleries that share one list of photos."""

    def __init__(self) -> None:
        self.photos: dict[str, int] = {}
        self._files: dict[tuple[int, int], dict[str, Any]] = {}

    def _previews(self, run: Run, step: int) -> dict[str, Any]:
        if (id(run), step) not in self._files:
            self._files[id(run), step] = _step_file(run, step, PREVIEWS)
        return self._files[id(run), step]

    def _gallery(self, columns: Mapping[str, dict[str, Any]]) -> dict[str, Any] | None:
        files = [file for file in columns.values() if file]
        shown = [(name, x) for f in files for name, x in f["images"].items() if "photo" in x]
        worst: dict[str, Any] = {}
        for name, found in sorted(shown, key=lambda pair: pair[1]["rank"], reverse=True):
            worst.setdefault(name, found)
        strips = []
        for name, found in list(worst.items())[:GALLERY_IMAGES]:
            entries = {title: f.get("images", {}).get(name) for title, f in columns.items()}
            truth = [entry["truth"] for entry in entries.values() if entry][-1]
            drawings = [(title, entry and entry["prediction"]) for title, entry in entries.items()]
            lost = f": {found['worst']} fell by {found['rank'][0]:.0f}" * (found["rank"][0] >= 1)
            number = self.photos.setdefault(found["photo"], len(self.photos))
            drawings.insert(0, ("truth", truth))
            strips.append(Strip(number, found["aspect"], name + lost, drawings))
        return dict(strips=strips, legend=files[-1]["legend"]) if strips else None

    def views(self, rows: Sequence[Row]) -> dict[str, dict[str, Any]]:
        """Return a gallery of the methods' last steps, and one of each method's steps."""
        runs = {row.label: row.runs[0] for row in rows[:MOST_METHODS]}
        last = {label: self._previews(run, run.steps[-1]["step"]) for label, run in runs.items()}
        views = {"each method": last} if len(runs) > 1 else {}
        for label, run in runs.items():
            steps = [entry["step"] for entry in run.steps]
            views[f"each step of {label}"] = {f"step {s}": self._previews(run, s) for s in steps}
        return {name: found for name, view in views.items() if (found := self._gallery(view))}
