"""EWF: endpoints weight fusion."""

from mmcil.engine.fusion import WeightFusionHook

__all__ = ["WeightFusionHook"]
