"""The previous step's frozen model."""

from collections.abc import Mapping
from typing import Any

from mmengine import ConfigDict
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.config.stock import clear_pretrained
from mmcil.engine.speed.frozen_layers import Maps
from mmcil.engine.speed.inference import load_weights, teacher_weights
from mmcil.seg.families.dense.outputs import Outputs, run_network
from mmcil.seg.heads import adopt_head

NETWORK_KEYS = ("backbone", "neck", "decode_head", "classifier")
CLASSIFIER = "decode_head.conv_seg.weight"


class Teacher(nn.Module):
    """Backbone, neck and main head, under the names that they have in a segmentor."""

    def __init__(self, model: Mapping[str, Any], checkpoint: str) -> None:
        super().__init__()
        weights = teacher_weights(checkpoint, CLASSIFIER)
        parts = ConfigDict({key: model[key] for key in NETWORK_KEYS if model.get(key)}).to_dict()
        clear_pretrained(parts)
        parts["decode_head"].update(
            num_classes=len(weights[CLASSIFIER]), loss_decode=[], sampler=None
        )
        self.backbone = MODELS.build(ConfigDict(parts["backbone"]))
        self.neck = MODELS.build(ConfigDict(parts["neck"])) if "neck" in parts else nn.Identity()
        self.decode_head = MODELS.build(ConfigDict(parts["decode_head"]))
        adopt_head(self.decode_head, "the teacher's decode_head", parts.get("classifier"))
        load_weights(self, weights, checkpoint)

    def forward(self, images: Tensor, frozen: Maps | None = None) -> Outputs:
        return run_network(self, images, frozen)

    def probe(self, image: Tensor) -> list[Tensor]:
        """Return the outputs that folding must leave as they are."""
        outputs = run_network(self, image)
        return [*outputs.features, outputs.logits]
