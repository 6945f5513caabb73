"""Any timm network as a fixed source of features, for the labeller and the closed-form head."""

import re
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from torch import Tensor

from mmcil.engine.speed.options import native_precision
from mmcil.errors import InputError
from mmcil.functional import resized

DINOV2 = "hf://timm/vit_small_patch14_dinov2.lvd142m"


def _build(name: str) -> Any:
    if not find_spec("timm"):
        raise InputError(f"The features of {name} need timm: pip install timm.")
    import timm

    architecture = name.rpartition("/")[2]
    is_transformer = re.search("(^|_)(vit|eva|deit)", architecture)
    any_size: Any = dict(dynamic_img_size=True) if is_transformer else {}
    return timm.create_model(architecture, num_classes=0, **any_size)


class TimmFeatures(BaseModule):
    """Reads the last layers of a frozen network.

    Args:
        name: ``hf://timm/NAME``. Its last part is the architecture.
        layers: How many of the last blocks or stages to read.
        mirror: Average with the features of the mirrored image.
        pretrained: Whether :meth:`init_weights` loads its weights from the Hub.

    Attributes:
        widths: The number of features of each layer that is read.
    """

    def __init__(self, name: str, layers: int, mirror: bool, pretrained: bool | None) -> None:
        super().__init__()
        self.name, self.layers, self.mirror, self.pretrained = name, layers, mirror, pretrained
        self.network = _build(name).requires_grad_(False)
        if not torch.cuda.is_available() and native_precision() == "bf16":
            # A CPU's fused attention does not use its bf16 units, and takes twice as long.
            for layer in (m for m in self.network.modules() if hasattr(m, "fused_attn")):
                layer.fused_attn = False
        self.patch = getattr(getattr(self.network, "patch_embed", None), "patch_size", (1, 1))[0]
        self.widths = [level["num_chs"] for level in self.network.feature_info[-layers:]]

    def init_weights(self) -> None:
        if self.pretrained:
            weights, own = CheckpointLoader.load_checkpoint(self.name), self.network.state_dict()
            self.network.load_state_dict({key: weights[key] for key in own})

    def train(self, mode: bool = True) -> "TimmFeatures":
        return super().train(False)

    def read(self, images: Tensor) -> Tensor:
        """Return the layers' outputs for ``(B, 3, H, W)`` images, each normalised, side by side."""
        # Resizing to whole patches keeps the features' grid aligned with the image.
        size = [max(round(side / self.patch), 1) * self.patch for side in images.shape[2:]]
        views = resized(images, size)
        views = torch.cat([views, views.flip(3)]) if self.mirror else views
        levels = self.network.forward_intermediates(
            views, indices=self.layers, norm=True, intermediates_only=True
        )
        if self.mirror:
            levels = [plain + mirrored.flip(3) for plain, mirrored in (x.chunk(2) for x in levels)]
        grids = (resized(level, levels[0].shape[2:]).movedim(1, 3) for level in levels)
        joined = torch.cat([F.layer_norm(grid, grid.shape[3:]) for grid in grids], 3)
        return joined.movedim(3, 1)
