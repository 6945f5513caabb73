"""Writes a generator's masks, and trains a step on such masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmseg.registry import HOOKS, MODELS
from PIL import Image
from torch import Tensor

from mmcil import functional
from mmcil.engine.training.distributed import on_any_process
from mmcil.files import published
from mmcil.functional import Strip, resized
from mmcil.seg.methods.losses import PixelLoss
from mmcil.seg.methods.passes import PassHook
from mmcil.seg.weak_config import PSEUDO_MASKS


@HOOKS.register_module()
class PseudoMaskHook(PassHook):
    """Saves the mask of each image, with the data set's values, in the step's ``pseudo_masks``.

    Args:
        step_folder: The step's folder.
        scales: The generator's evidence is averaged over these, each also mirrored.
    """

    def __init__(self, step_folder: str, scales: Sequence[float] = (1.0,)) -> None:
        self.folder, self.scales = Path(step_folder, PSEUDO_MASKS), scales

    def before_test(self, runner: Any) -> None:
        super().before_test(runner)
        self._values = torch.tensor(runner.test_dataloader.dataset.file_values(), dtype=torch.uint8)

    def visit(self, model: Any, sample: Any) -> None:
        generator, views = model.losses["generator"], []
        for scale in self.scales:
            image = resized(sample.image, [round(side * scale) for side in sample.image.shape[2:]])
            for axes in ((), (3,)):
                view = image.flip(axes)
                outputs = sample.outputs if scale == 1 and not axes else model.outputs(view)
                evidence = generator.evidence(model, view, outputs).flip(axes)
                views.append(resized(evidence, sample.ori_shape))
        tags = generator.tags([sample], sample.outputs.logits)
        best = (generator.scores(sum(views) / len(views)) * tags[..., None, None])[0].max(0).indices
        channels = best.where(best == 0, best + generator.first_tagged - 1)
        with published(self.folder / f"{Path(sample.img_path).stem}.png") as partial:
            Image.fromarray(self._values[channels.cpu()].numpy()).save(partial, "PNG")

    def finish(self, model: Any) -> None:
        on_any_process(False)  # The stage is done only when every process has written its share.


@MODELS.register_module()
class PseudoMaskLoss(PixelLoss):
    """Eq. 5.11 and 5.12 with a hard mask for the new classes, at the labels' resolution.

    It takes both networks' ``(B, C, h, w)`` logits and ``(B, H, W)`` masks.
    """

    needs_teacher = True
    needs_background = True
    needs_weak_labels = needs_pseudo_masks = needs_sigmoid_teacher = True

    def term(self, strip: Strip) -> tuple[Tensor, Tensor]:
        return functional.binary_pseudo_mask_loss(strip)
