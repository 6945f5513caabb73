"""EWF: endpoints weight fusion."""

from mmcil.engine import WeightFusionHook

__all__ = ["WeightFusionHook"]
