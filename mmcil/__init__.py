"""Teach a trained MMSegmentation or MMDetection model new classes without its old data.

Importing this package is cheap: torch and OpenMMLab load with the first function that is used.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_FUNCTIONS = {
    "benchmark": "mmcil.engine.run.benchmark",
    "browse_dataset": "mmcil.engine.run.browse",
    "check": "mmcil.data.folder.check",
    "check_family": "mmcil.deploy.conformance",
    "describe_config": "mmcil.engine.config.explain",
    "describe_environment": "mmcil.environment",
    "evaluate": "mmcil.engine.run.evaluation",
    "export": "mmcil.deploy.export",
    "extend": "mmcil.deploy.extend",
    "load_config": "mmcil.engine.config.loading",
    "make_report": "mmcil.report.write",
    "predict": "mmcil.deploy.predict",
    "run_sweep": "mmcil.sweep.run",
    "train": "mmcil.engine.run.driver",
}
__all__ = list(_FUNCTIONS)


def __getattr__(name: str) -> Any:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'mmcil' has no attribute {name!r}")
    return getattr(import_module(_FUNCTIONS[name]), name)
