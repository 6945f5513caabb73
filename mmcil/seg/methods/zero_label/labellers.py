"""Gives unlabelled pixels an unseen class, predicted by the previous self-training model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from PIL import Image
from torch import Tensor, nn

from mmcil.engine.training.checkpoints import unwrapped
from mmcil.functional import resized, resized_labels
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.seg.pictures import coloured


class PseudoLabeller(nn.Module, ABC):
    """Maps ``(B, 3, H, W)`` images and ``(B, H, W)`` labels to fuller labels.

    Args:
        seen_classes: How many channels, from the first, are seen classes.
        has_background: Whether the pixels to label are background ones, or else unlabelled ones.
        fill_ignored: Without a background, take void and padding for candidates too.
    """

    def __init__(
        self, seen_classes: int, has_background: bool = False, fill_ignored: bool = False
    ) -> None:
        super().__init__()
        self.seen_classes, self.has_background = seen_classes, has_background
        self.fill_ignored = fill_ignored

    @abstractmethod
    def guess(self, model: Any, images: Tensor, candidates: Tensor) -> Tensor:
        """Return ``(B, h, w)`` labels on the logits' grid, ignored where there is no guess."""

    @torch.no_grad()
    def forward(self, model: Any, images: Tensor, labels: Tensor) -> Tensor:
        candidates = labels == (0 if self.has_background else UNLABELLED)
        if self.fill_ignored and not self.has_background:
            candidates |= labels == IGNORED
        guesses = resized_labels(self.guess(model, images, candidates), labels.shape[1:])
        return guesses.to(labels.dtype).where(candidates & (guesses != IGNORED), labels)


@MODELS.register_module()
class ConsistentPseudoLabeller(PseudoLabeller):
    """Eq. 4.13 and 4.14: the best unseen class, where all views agree on it.

    It maps ``(B, 3, H, W)`` images and ``(B, H, W)`` labels to labels of that shape.

    Args:
        scales: Scale factors of further views. The original image is always a view.
        mirror: Whether each view also runs mirrored, in the same batch.
        random_scales: How many more factors to draw for each batch.
        random_range: The range that they are drawn from.
        **kwargs: Arguments of :class:`PseudoLabeller`.
    """

    def __init__(
        self,
        scales: Sequence[float] = (1.5, 1.75),
        mirror: bool = True,
        random_scales: int = 0,
        random_range: tuple[float, float] = (0.5, 1.75),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scales, self.mirror = scales, mirror
        self.random_scales, self.random_range = random_scales, random_range

    def views(self, model: Any, images: Tensor) -> list[Tensor]:
        """Return each view's unseen logits, brought back to the original's grid."""
        drawn = torch.empty(self.random_scales).uniform_(*self.random_range).tolist()
        found: list[Tensor] = []
        for scale in (1, *self.scales, *drawn):
            view = resized(images, [round(side * scale) for side in images.shape[2:]])
            view = torch.cat([view, view.flip(3)]) if self.mirror else view
            logits = model.teacher_outputs(view).logits[:, self.seen_classes :]
            plain, *mirrored = logits.split(len(images))
            found += [plain, *(maps.flip(3) for maps in mirrored)]
        return [resized(maps, found[0].shape[2:]) for maps in found]

    def guess(self, model: Any, images: Tensor, candidates: Tensor) -> Tensor:
        votes = torch.stack(self.views(model, images)).argmax(2) + self.seen_classes
        return votes[0].where((votes == votes[0]).all(0), IGNORED)


@MODELS.register_module()
class ConfidentPseudoLabeller(PseudoLabeller):
    """ZS5: the best unseen class, on the candidates of a batch where it is most probable.

    It maps ``(B, 3, H, W)`` images and ``(B, H, W)`` labels to labels of that shape.

    Args:
        share: The share of the candidates to label.
        **kwargs: Arguments of :class:`PseudoLabeller`.
    """

    def __init__(self, share: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def guess(self, model: Any, images: Tensor, candidates: Tensor) -> Tensor:
        scores = model.teacher_outputs(images).logits.log_softmax(1)
        confidence, best = scores[:, self.seen_classes :].max(1)
        candidates = resized_labels(candidates, best.shape[1:])
        order = confidence.where(candidates, -torch.inf).flatten().argsort(descending=True)
        chosen = order.argsort().view_as(best) < self.share * candidates.sum()
        return (best + self.seen_classes).where(chosen, IGNORED)


@MODELS.register_module()
class RankedPseudoLabeller(PseudoLabeller):
    """CaGNet's self-training: the best unseen class, where it is among the ``top`` of all.

    It maps ``(B, 3, H, W)`` images and ``(B, H, W)`` labels to labels of that shape.

    Args:
        top: The unseen class must rank this high among all classes.
        **kwargs: Arguments of :class:`PseudoLabeller`.
    """

    def __init__(self, top: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.top = top

    def guess(self, model: Any, images: Tensor, candidates: Tensor) -> Tensor:
        logits = model.teacher_outputs(images).logits
        score, best = logits[:, self.seen_classes :].max(1)
        rank = (logits > score[:, None]).sum(1)
        return (best + self.seen_classes).where(rank < self.top, IGNORED)


@HOOKS.register_module()
class PseudoLabelPictureHook(Hook):
    """Saves images of a stage's first batch, each beside its labels and its pseudo-labels.

    Args:
        count: How many pictures to save in the stage's ``pseudo_labels`` folder.
    """

    def __init__(self, count: int = 4) -> None:
        self.count = count

    def before_train(self, runner: Any) -> None:
        folder = Path(runner.work_dir, "pseudo_labels")
        palette = runner.train_dataloader.dataset.metainfo["palette"]

        def save(labeller: nn.Module, inputs: tuple[Any, Tensor, Tensor], after: Tensor) -> None:
            handle.remove()
            model, images, before = inputs
            folder.mkdir(exist_ok=True)
            for i, image in enumerate(model.colours(images[: self.count]).clamp(0, 255)):
                maps = [coloured(labels[i : i + 1], palette) for labels in (before, after)]
                panels = np.hstack([image.permute(1, 2, 0).byte().cpu().numpy(), *maps])
                Image.fromarray(panels).save(folder / f"{i}.png")

        labeller = unwrapped(runner.model).labeller
        if labeller and runner.iter == 0 and is_main_process():
            handle = labeller.register_forward_hook(save)
