"""A segmentor as an ONNX graph from an RGB image to its labels."""

import json
from collections.abc import Sequence
from dataclasses import fields
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcil.compat import old_torch
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.speed.options import Speed
from mmcil.errors import InputError
from mmcil.seg import IncrementalSegmentor
from mmcil.seg.families.dense.outputs import run_network

USUAL_SIZE = (512, 512)


class _Graph(nn.Module):
    """``(1, 3, H, W)`` RGB from 0 to 255, to ``(1, H, W)`` labels and ``(1, C, H, W)`` scores."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        network, preprocessor = self.network, self.network.data_preprocessor
        # Stock reads images as BGR, and converts them only if the model says so.
        image = image if preprocessor.channel_conversion else image.flip(1)
        image = (image - getattr(preprocessor, "mean", 0)) / getattr(preprocessor, "std", 1)
        options = network.inference_options
        logits = options.logits(lambda view: run_network(network, view).logits, image)
        logits = F.interpolate(
            logits, image.shape[2:], mode="bilinear", align_corners=network.align_corners
        )
        scores = options.calibrated(logits)
        return scores.argmax(1), scores


def _takes_any_size(network: Any) -> bool:
    """Adaptive pooling, attention windows and multi-scale inference all fix the ONNX input size."""
    pooled = [m.output_size for m in network.modules() if isinstance(m, nn.AdaptiveAvgPool2d)]
    attends = any(isinstance(module, nn.LayerNorm) for module in network.modules())
    rescales = tuple(network.inference_options.scales) != (1,)
    return all(size in (1, (1, 1)) for size in pooled) and not attends and not rescales


def onnx_graph(trained: PretrainedModel, size: Sequence[int] | None) -> tuple[bytes, str]:
    """Return a segmentor's ONNX file, and a description of its input to print after the path."""
    if trained.scope != "mmseg":
        raise InputError("--onnx serves segmentors only. For a detector, give MMDeploy the export.")
    if trained.family.model_class is not IncrementalSegmentor:
        raise InputError(
            "--onnx does not serve this family of segmentors. Give MMDeploy the export."
        )
    if not old_torch.MODERN or not find_spec("onnxscript"):
        raise InputError("--onnx needs torch 2.6 or later, and pip install '.[onnx]'.")
    switches = dict.fromkeys((key.name for key in fields(Speed)), False)
    network = trained.network(Speed.from_config({**switches, "precision": "fp32"}))
    window = network.test_cfg.get("crop_size")
    free = not size and not window and _takes_any_size(network)
    height, width = size or window or network.data_preprocessor.size or USUAL_SIZE
    if min(height, width) < 1:
        raise InputError("--size needs a positive height and width.")
    program: Any = torch.onnx.export(
        _Graph(network).eval(),
        (torch.zeros(1, 3, height, width),),
        input_names=["image"],
        output_names=["labels", "scores"],
        dynamic_shapes=[{2: "height", 3: "width"}] if free else None,
        dynamo=True,
        verbose=False,
    )
    program.model.metadata_props["classes"] = json.dumps(trained.classes)
    taken = "an image of any size" if free else f"an image {height} high and {width} wide"
    without = " It has no CRF." if network.inference_options.crf is not None else ""
    graph = program.model_proto.SerializeToString()
    return graph, f"takes {taken}, as RGB from 0 to 255.{without}"
