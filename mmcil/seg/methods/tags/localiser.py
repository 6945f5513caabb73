"""The localiser, and the base class of the losses that learn from tags."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from torch import Tensor, nn

from mmcil.compat import private
from mmcil.engine.speed.precision import Float32Conv2d
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.functional import resized
from mmcil.seg.families.dense.outputs import Outputs
from mmcil.seg.methods.image_classes import tagged_classes
from mmcil.seg.methods.losses import BatchLoss


@MODELS.register_module()
class Localiser(nn.Sequential):
    """Two 3x3 layers and a 1x1 classifier: ``(B, in_channels, h, w)`` to ``(B, classes, h, w)``."""

    def __init__(self, in_channels: int, classes: int, channels: int = 256) -> None:
        layers: list[nn.Module] = []
        for width in (in_channels, channels):
            conv = nn.Conv2d(width, channels, 3, padding=1, bias=False)
            layers += [conv, nn.BatchNorm2d(channels), nn.LeakyReLU(0.01, inplace=True)]
        super().__init__(*layers, Float32Conv2d(channels, classes, 1))

    def share_statistics(self) -> None:
        """Broadcast rank 0's BatchNorm statistics, which are the ones that a resume restores."""
        for layer in self:
            if type(layer) is nn.BatchNorm2d:  # Synchronised layers agree already.
                broadcast(layer.running_mean)
                broadcast(layer.running_var)


def head_inputs(model: Any, outputs: Outputs) -> Tensor:
    """Return the encoder's levels that the main head reads, joined on its logits' grid."""
    levels = private.head_levels(model.decode_head, outputs.features)
    levels = [levels] if isinstance(levels, Tensor) else levels
    maps = [resized(level, outputs.logits.shape[2:]) for level in levels]
    return maps[0] if len(maps) == 1 else torch.cat(maps, 1)


def small_colours(model: Any, images: Tensor, size: Sequence[int]) -> Tensor:
    """Return the images on a coarser grid, with values from 0 to 1."""
    return model.colours(resized(images, size, align_corners=True)) / 255


class TagLoss(BatchLoss):
    """A loss on each image's tags.

    Args:
        classes: The model's channels.
        first_supervised: The first channel that has tags. All later ones do.
        **kwargs: ``loss_weight``.

    Attributes:
        warming_up: While a :class:`WarmUpHook` sets it, no pseudo-label is trained on.
    """

    needs_background = True
    needs_weak_labels = True
    warming_up = False

    def __init__(self, classes: int, first_supervised: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.first_tagged = classes, first_supervised

    def tags(self, samples: Sequence[Any], logits: Tensor) -> Tensor:
        """Return ``(B, C)`` flags, with background set."""
        flags = tagged_classes(samples, logits)
        flags[:, 0] = 1
        return flags


@HOOKS.register_module()
class WarmUpHook(Hook):
    """Holds back the terms that train on a localiser's pseudo-labels until those are of use.

    Args:
        epochs: The length of the warm-up.
        share: The warm-up lasts at least this share of the stage's iterations.
    """

    def __init__(self, epochs: float = 5, share: float = 0) -> None:
        self.epochs, self.share = epochs, share

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        length = max(self.epochs * len(runner.train_dataloader), self.share * runner.max_iters)
        for loss in unwrapped(runner.model).losses.values():
            loss.warming_up = runner.iter < length
