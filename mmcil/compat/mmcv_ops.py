"""Stands in for ``mmcv._ext``, which ``mmcv.utils.ext_loader.load_ext`` imports unconditionally.

Without it, mmseg and mmdet cannot even be imported on mmcv-lite.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from mmcil.errors import InputError

EXTENSION = "mmcv._ext"


def _refuse(op: str) -> NoReturn:
    raise InputError(
        f"This model uses the compiled mmcv op {op}, which mmcv-lite lacks. "
        "Choose a model without it, or replace mmcv-lite with compiled mmcv."
    )


def _roi_arguments(options: dict[str, Any]) -> list[Any]:
    if options["pool_mode"] != 1:
        _refuse("roi_align with pool_mode='max'")
    return [options[key] for key in ("spatial_scale", "aligned_height", "aligned_width")]


class _TorchvisionOps(ModuleType):
    """NMS and RoIAlign with the signatures of mmcv's extension."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        grown = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(grown, scores.float(), iou_threshold)

    @staticmethod
    def roi_align_forward(
        features: Tensor, rois: Tensor, output: Tensor, *_argmax: Tensor, **options: Any
    ) -> None:
        sampling = options["sampling_ratio"], options["aligned"]
        output.copy_(
            torch.ops.torchvision.roi_align(features, rois, *_roi_arguments(options), *sampling)
        )

    @staticmethod
    def roi_align_backward(
        gradient: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, result: Tensor, **options: Any
    ) -> None:
        sampling = options["sampling_ratio"], options["aligned"]
        result.copy_(
            torch.ops.torchvision._roi_align_backward(
                gradient, rois, *_roi_arguments(options), *result.shape, *sampling
            )
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: _refuse(name)


def supply_missing_ops() -> None:
    """Install the stand-in, unless a compiled mmcv is present."""
    if find_spec(EXTENSION) is None:
        module = _TorchvisionOps(EXTENSION)
        module.__spec__ = ModuleSpec(EXTENSION, None)
        sys.modules[EXTENSION] = module
