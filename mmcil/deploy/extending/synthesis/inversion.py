"""Makes images of the old classes from the old model alone, by model inversion.

Each image is optimised until the model's own training loss finds a class in a drawn box, while
the backbone's activations keep the statistics that they have on real images.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmcil.deploy.extending.labels.kind import Drawn
from mmcil.functional import resized

STEPS, RATE = 48, 0.1
STATISTICS_WEIGHT = 5.0
SHRINKS = (1, 2, 4, 8)
MOST_ZOOM, MOST_SHIFT = 1.2, 0.1
Draw = Callable[[Sequence[Drawn], int], Any]
Statistics = dict[nn.Module, tuple[Tensor, Tensor]]


def _moments(layer: nn.Module, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and variance of each channel that enters a normalisation layer."""
    channels_last = isinstance(layer, nn.LayerNorm) and maps.shape[-1:] == layer.normalized_shape
    values = maps.float() if channels_last else maps.float().movedim(1, -1)
    values = values.reshape(-1, values.shape[-1])
    mean = values.mean(0)
    return mean, (values.square().mean(0) - mean.square()).clamp_min(0)


@contextmanager
def recording(backbone: nn.Module) -> Iterator[Statistics]:
    """Yield the statistics of the backbone's latest pass, by normalisation layer."""
    found: Statistics = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        found[layer] = _moments(layer, inputs[0])

    kinds = (_BatchNorm, nn.LayerNorm, nn.GroupNorm)
    layers = [layer for layer in backbone.modules() if isinstance(layer, kinds)]
    handles = [layer.register_forward_pre_hook(record) for layer in layers]
    try:
        yield found
    finally:
        for handle in handles:
            handle.remove()


def statistics_distance(found: Statistics, wanted: Statistics) -> Tensor | float:
    """Return the squared differences in mean and in deviation, summed, over the wanted variance.

    It is averaged over each layer's channels, and then over the layers.
    """
    gaps = []
    for layer, (mean, variance) in found.items():
        real_mean, real_variance = wanted[layer]
        floor = 0.01 * real_variance.mean() + 1e-12  # A dead channel must not dominate.
        spread = (variance + floor).sqrt() - (real_variance + floor).sqrt()
        gap = (mean - real_mean).square() + spread.square()
        gaps.append((gap / (real_variance + floor)).mean())
    return torch.stack(gaps).mean() if gaps else 0.0


def _random_view(images: Tensor) -> Tensor:
    """Zoom, shift and mirror a batch. This keeps the images from becoming adversarial noise."""
    zoom, mirror, x, y = (2 * torch.rand(4) - 1).tolist()
    scale = MOST_ZOOM**zoom
    x_scale = math.copysign(scale, mirror)
    matrix = images.new_tensor([[x_scale, 0, MOST_SHIFT * x], [0, scale, MOST_SHIFT * y]])
    grid = F.affine_grid(matrix.expand(len(images), 2, 3), [*images.shape], False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _loss(network: Any, images: Tensor, samples: Sequence[Any]) -> Tensor:
    batch = network.data_preprocessor({"inputs": list(images), "data_samples": list(samples)})
    return network.parse_losses(network.loss(batch["inputs"], batch["data_samples"]))[0]


@torch.no_grad()
def real_statistics(network: Any, photos: Tensor) -> Statistics:
    """Return BatchNorm's running statistics, and for other norm layers those of the photos."""
    with recording(network.backbone) as found:
        network.backbone(network.data_preprocessor({"inputs": list(photos)})["inputs"])
    stored: list[Any] = [x for x in found if getattr(x, "running_mean", None) is not None]
    return found | {layer: (layer.running_mean, layer.running_var) for layer in stored}


def _mosaics(tiles: Tensor, objects: Sequence[Drawn], draw: Draw) -> tuple[Tensor, list[Any]]:
    """Shuffle the tiles into squares of four, so that none can rely on what surrounds it."""
    side, count = tiles.shape[-1], math.ceil(len(tiles) / 4)
    order = torch.randperm(len(tiles)).repeat(4)[: 4 * count].view(count, 2, 2)
    images = tiles[order].permute(0, 3, 1, 4, 2, 5).reshape(count, 3, 2 * side, 2 * side)
    centres = [(side // 2 + side * x, side // 2 + side * y) for y in (0, 1) for x in (0, 1)]
    placed = (
        [objects[tile]._replace(centre=at) for tile, at in zip(four, centres, strict=True)]
        for four in order.flatten(1).tolist()
    )
    return images, [draw(four, 2 * side) for four in placed]


def synthesise(
    network: Any,
    labels: Sequence[int],
    draw: Draw,
    side: int,
    wanted: Statistics,
    advance: Callable[[], object] = lambda: None,
) -> np.ndarray:
    """Return ``(B, side, side, 3)`` BGR bytes, in each of which the network sees one label.

    Args:
        network: The old model.
        labels: Each tile's class.
        draw: Turns objects and an image's side into a training data sample.
        side: The side of a tile, in pixels.
        wanted: What :func:`real_statistics` returns.
        advance: Called after each of the ``STEPS``.
    """
    radii = side * (0.32 + 0.13 * torch.rand(len(labels), 2)).numpy()
    objects = [Drawn(label, (0, 0), own) for label, own in zip(labels, radii, strict=True)]
    device = network.data_preprocessor.device
    # A sum of several resolutions finds shapes and colours, where pixels alone find noise.
    shapes = [(len(labels), 3, side // shrink, side // shrink) for shrink in SHRINKS]
    levels = [(0.1 * torch.randn(shape)).to(device).requires_grad_() for shape in shapes]
    optimiser = torch.optim.Adam(levels, RATE, betas=(0.5, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS, RATE / 10)

    def pixels() -> Tensor:
        return 255 * torch.stack([resized(x, (side, side)) for x in levels]).sum(0).sigmoid()

    with recording(network.backbone) as found:
        for _ in range(STEPS):
            loss = _loss(network, *_mosaics(_random_view(pixels()), objects, draw))
            optimiser.zero_grad()
            (loss + STATISTICS_WEIGHT * statistics_distance(found, wanted)).backward()
            optimiser.step()
            schedule.step()
            advance()
    return pixels().detach().round().byte().permute(0, 2, 3, 1).cpu().numpy()
