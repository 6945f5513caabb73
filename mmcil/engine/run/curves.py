"""Sends each step's scores to the run's visualiser back ends, as one curve across the steps."""

import os
from pathlib import Path

from mmengine.registry import VISBACKENDS

from mmcil.engine.task.base import Settings
from mmcil.output import Output, numbered

CURVES = "across_steps"


def send_curves(results: Settings, settings: Settings, work_dir: Path) -> None:
    """Log the scores by step, apart from the Runners' logs, which each start at iteration 0."""
    output = Output(work_dir, CURVES)
    output.clear()  # Or a resumed run would repeat its points.
    folder = next(work_dir / x for x in numbered(CURVES) if not os.path.lexists(work_dir / x))
    for config in (settings.get("visualizer") or {}).get("vis_backends") or ():
        backend = VISBACKENDS.build({**config, "save_dir": str(folder)})
        for entry in results["steps"]:
            scores = {f"steps/{k}": v for k, v in entry["metrics"].items() if v is not None}
            backend.add_scalars(scores, step=entry["step"])
        backend.close()
    for path in filter(Path.is_file, folder.rglob("*")):
        output.adopt(path.relative_to(work_dir).as_posix())
