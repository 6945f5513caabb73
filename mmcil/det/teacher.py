"""The previous step's frozen detector."""

from collections.abc import Mapping
from typing import Any

from mmdet.models import TwoStageDetector
from mmengine import ConfigDict
from torch import Tensor

from mmcil.det.families.rcnn.outputs import first_stage, second_stage
from mmcil.det.heads import adopt_heads
from mmcil.engine.config.stock import clear_pretrained
from mmcil.engine.speed.inference import load_weights, teacher_weights

NETWORK_KEYS = ("backbone", "neck", "rpn_head", "roi_head", "test_cfg")
CLASSIFIER = "roi_head.bbox_head.fc_cls.weight"


def set_classes(roi_head: dict[str, Any], count: int) -> None:
    """Size the outputs of a RoI head's config."""
    for name in ("bbox_head", "mask_head"):
        if roi_head.get(name):
            roi_head[name]["num_classes"] = count


class Teacher(TwoStageDetector):
    """A stock detector with as many classes as its checkpoint has."""

    def __init__(self, model: Mapping[str, Any], checkpoint: str) -> None:
        weights = teacher_weights(checkpoint, CLASSIFIER)
        parts = ConfigDict({key: model[key] for key in NETWORK_KEYS if model.get(key)}).to_dict()
        clear_pretrained(parts)
        set_classes(parts["roi_head"], len(weights[CLASSIFIER]) - 1)
        super().__init__(**ConfigDict(parts))
        adopt_heads(self)
        load_weights(self, weights, checkpoint)

    def probe(self, image: Tensor) -> list[Tensor]:
        """Return the outputs that folding must leave as they are."""
        whole = image.new_tensor([[0, 0, 0, image.shape[3], image.shape[2]]])
        outputs = second_stage(self, first_stage(self, image), whole, self.with_mask)
        masks = [outputs.masks] if self.with_mask else []
        return [*outputs.features, *outputs.objectness, outputs.logits, *masks]
