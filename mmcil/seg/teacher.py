"""The previous step's frozen model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from mmengine import ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.compat import read_checkpoint
from mmcil.engine.convolution import use_cpu_convolutions
from mmcil.engine.folding import folded
from mmcil.engine.speed import DTYPES, Speed
from mmcil.engine.stock import clear_pretrained
from mmcil.errors import InputError
from mmcil.seg.heads import Float32Classifier, adopt_head

NETWORK_KEYS = ("backbone", "neck", "decode_head")
CLASSIFIER = "decode_head.conv_seg.weight"


class Outputs(NamedTuple):
    """A network's encoder features, and its ``(B, C, h, w)`` logits at head resolution."""

    features: Sequence[Tensor]
    logits: Tensor


class Teacher(nn.Module):
    """Backbone, neck and main head, under the names that they have in a segmentor."""

    def __init__(self, model: Mapping[str, Any], checkpoint: str) -> None:
        super().__init__()
        saved = read_checkpoint(checkpoint)
        weights = saved.get("state_dict", saved)
        if CLASSIFIER not in weights:
            raise InputError(f"The teacher {checkpoint} has no {CLASSIFIER}. Give a segmentor's.")
        parts = ConfigDict({key: model[key] for key in NETWORK_KEYS if model.get(key)}).to_dict()
        clear_pretrained(parts)
        parts["decode_head"].update(
            num_classes=len(weights[CLASSIFIER]), loss_decode=[], sampler=None
        )
        self.backbone = MODELS.build(ConfigDict(parts["backbone"]))
        self.neck = MODELS.build(ConfigDict(parts["neck"])) if "neck" in parts else nn.Identity()
        self.decode_head = MODELS.build(ConfigDict(parts["decode_head"]))
        adopt_head(self.decode_head, "the teacher's decode_head")
        try:
            self.load_state_dict({k: v for k, v in weights.items() if k.startswith(NETWORK_KEYS)})
        except RuntimeError as error:
            raise InputError(f"{checkpoint} does not fit the teacher's model. {error}") from error

    def forward(self, images: Tensor) -> Outputs:
        features = self.neck(self.backbone(images))
        return Outputs(features, self.decode_head(features))


def load_teacher(model: Mapping[str, Any], checkpoint: str, speed: Speed, image: Tensor) -> Teacher:
    """Build the teacher on the device of ``image``, a ``(1, 3, H, W)`` input to probe it with."""
    # Building draws random numbers, which must not shift a resumed run's dropout.
    with torch.random.fork_rng(devices=[]):
        teacher = revert_sync_batchnorm(Teacher(model, checkpoint))
    teacher.to(image.device).requires_grad_(False).eval()
    if speed.fold_teacher:
        teacher = folded(teacher, lambda network: _probe(network, image)).requires_grad_(False)
    if speed.channels_last:
        teacher.to(memory_format=torch.channels_last)
    if speed.cpu_convolutions:
        use_cpu_convolutions(teacher)
    # Autocast would convert frozen weights again in every iteration.
    for module in teacher.modules():
        if isinstance(module, (nn.Conv2d, nn.Linear)) and type(module) is not Float32Classifier:
            module.to(DTYPES[speed.precision])
    if speed.compile_network is True:
        teacher.compile()
    return teacher


def _probe(teacher: Teacher, image: Tensor) -> list[Tensor]:
    features, logits = teacher(image)
    return [*features, logits]
