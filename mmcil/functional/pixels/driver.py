"""The strip-wise driver that runs every pixel loss."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmcil.functional.compiling import Compiler
from mmcil.functional.pixels.scratch import Scratch
from mmcil.functional.pixels.strip import LN2, Strip, Term
from mmcil.functional.pixels.threads import map_on_cores
from mmcil.functional.pixels.upsampling import Resize, Tile, fold, rows_first, tiles, upsample
from mmcil.labels import IGNORED

# Below this, powers of two and their sums neither overflow nor vanish in float32.
SAFE_BITS = 100.0
MOST_COMPILED_SHAPES = 4


def run_strip(
    terms: Sequence[Term],
    student: Tensor,
    teacher: Tensor | None,
    target: Tensor,
    pixel_weight: Tensor | None,
    images: Tensor,
    rows: Tensor,
    columns: Tensor,
    ignore_index: int,
    bounded: bool,
    scratch: Scratch,
) -> tuple[Tensor, Tensor]:
    """Return each term's sum over one strip, and its gradient at head resolution."""
    width = len(columns)
    strip = Strip(
        upsample(student, rows, columns, scratch, "student"),
        None if teacher is None else partial(upsample, teacher, rows, columns, scratch),
        target.to(student.dtype, memory_format=torch.contiguous_format).reshape(-1, 1, width),
        None if pixel_weight is None else pixel_weight.reshape(-1, 1, width),
        images,
        ignore_index,
        bounded,
        scratch,
    )
    sums, gradients = [], []
    for term in terms:
        value, gradient = term(strip)
        sums.append(value)
        gradients.append(
            torch.zeros_like(student) if gradient is None else fold(gradient, rows, columns)
        )
    return torch.stack(sums), torch.stack(gradients)


@cache
def loss_compiler() -> Compiler:
    """Return the shared compiler of :func:`run_strip`. Clear this cache along with torch's."""
    return Compiler("the losses", MOST_COMPILED_SHAPES)


class _KnownGradients(torch.autograd.Function):
    """Attaches gradients that were computed together with the values."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, sums: Tensor, gradients: Tensor) -> Tensor:
        ctx.save_for_backward(gradients)
        return sums.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        (gradients,) = ctx.saved_tensors
        return (gradients * weights.view(-1, 1, 1, 1, 1)).sum(0).permute(1, 2, 0, 3), None, None


def _check_shapes(logits: Tensor, teacher_logits: Tensor | None, target: Tensor) -> None:
    if logits.ndim != 4 or target.ndim != 3 or len(logits) != len(target):
        raise ValueError(
            f"Expected (B, C, h, w) logits and (B, H, W) labels, "
            f"got {tuple(logits.shape)} and {tuple(target.shape)}."
        )
    if teacher_logits is not None and (
        teacher_logits[:, 0].shape != logits[:, 0].shape
        or teacher_logits.shape[1] > logits.shape[1]
    ):
        raise ValueError(
            f"Teacher logits {tuple(teacher_logits.shape)} must have the batch and size of the "
            f"student's {tuple(logits.shape)}, and no more channels."
        )


def pixel_sums(
    terms: Sequence[Term],
    logits: Tensor,
    target: Tensor,
    teacher_logits: Tensor | None = None,
    *,
    pixel_weight: Tensor | None = None,
    ignore_index: int = IGNORED,
    align_corners: bool = False,
    compiled: bool | None = None,
) -> Tensor:
    """Sum each term over all pixels, as if the logits had been upsampled to the labels.

    The work is done in float32 (float64 for float64 logits), whatever autocast is in force.

    Args:
        terms: The losses. They share one pass over the pixels.
        logits: ``(B, C, h, w)``, at the head's resolution.
        target: ``(B, H, W)`` labels of any integer type.
        teacher_logits: ``(B, K, h, w)``. No gradient flows to them.
        pixel_weight: ``(B, H, W)`` weights for the supervised terms.
        ignore_index: The label of void and padding.
        align_corners: As in ``torch.nn.functional.interpolate``.
        compiled: Whether to try ``torch.compile``. By default, on a GPU only.

    Returns:
        One differentiable sum per term.
    """
    _check_shapes(logits, teacher_logits, target)
    student = rows_first(logits) / LN2
    teacher = None if teacher_logits is None else rows_first(teacher_logits).to(student) / LN2
    both = [maps for maps in (student, teacher) if maps is not None]
    # Looking at the values is free on a CPU, but would stall a GPU.
    bounded = logits.device.type == "cpu" and all(maps.abs().max() < SAFE_BITS for maps in both)
    compiled = logits.is_cuda if compiled is None else compiled
    run: Callable[..., tuple[Tensor, Tensor]]
    run = partial(loss_compiler(), run_strip) if compiled else run_strip
    eager_cpu = logits.is_cpu and not compiled
    scratch = Scratch(enabled=eager_cpu)
    every_image = torch.arange(len(logits), device=logits.device)

    def work(tile: Tile) -> tuple[Tile, Tensor, Tensor]:
        sums, folded = run(
            terms,
            tile.source(student),
            None if teacher is None else tile.source(teacher),
            tile.output(target),
            None if pixel_weight is None else tile.output(pixel_weight).to(student.dtype),
            every_image[tile.images],
            tile.rows.weights,
            tile.columns.weights,
            ignore_index,
            bounded,
            scratch,
        )
        return tile, sums, folded

    strip_sums = []
    gradients = student.new_zeros((len(terms), *student.shape))
    size = Resize(target.shape[1]), Resize(target.shape[2])
    strips = tiles(student, *size, align_corners, sum(maps.shape[2] for maps in both))
    with torch.autocast("cuda" if logits.is_cuda else "cpu", enabled=False):
        for tile, sums, folded in (map_on_cores if eager_cpu else map)(work, strips):
            strip_sums.append(sums)
            gradients[:, tile.rows.source, tile.images, :, tile.columns.source].add_(folded)
    return _KnownGradients.apply(logits, torch.stack(strip_sums).sum(0), gradients)
