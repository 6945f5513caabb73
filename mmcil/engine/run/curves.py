"""Sends each step's scores to the run's visualiser back ends, as one curve across the steps."""

import os
from pathlib import Path

from mmengine.registry import VISBACKENDS

from mmcil.engine.task.base import Settings
from mmcil.output import Output, numbered

CURVES = "across_steps"


def send_curves(results: Settings, settings: Settings, work_dir: Path) -> None:
    """Each step's own Runner counts iterations from 0, in a folder of its own."""
    output = Output(work_dir, CURVES)
    output.clear()  # Or a resumed run would repeat its points.
    folder = next(
        own for own in map(work_dir.joinpath, numbered(CURVES)) if not os.path.lexists(own)
    )
    for config in (settings.get("visualizer") or {}).get("vis_backends") or ():
        backend = VISBACKENDS.build({**config, "save_dir": str(folder)})
        for entry in results["steps"]:
            scores = {f"steps/{k}": v for k, v in entry["metrics"].items() if v is not None}
            backend.add_scalars(scores, step=entry["step"])
        backend.close()
    for path in filter(Path.is_file, folder.rglob("*")):
        output.adopt(path.relative_to(work_dir).as_posix())
