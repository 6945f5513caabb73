"""Which classes each step learns, from which images, with which labels, for any model."""

from mmcil.scenario import extension, few_shot, zero_label  # noqa: F401
from mmcil.scenario.classes import ClassList
from mmcil.scenario.scenario import Scenario
from mmcil.scenario.selection import Selection
from mmcil.scenario.step import Step

__all__ = ["ClassList", "Scenario", "Selection", "Step"]
