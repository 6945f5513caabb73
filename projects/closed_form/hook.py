"""Gathers the sums in one pass over a step's images, and sets the classifier."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import all_gather_object, all_reduce
from mmseg.registry import HOOKS
from torch import Tensor

from mmcil.engine import CARRIED, read_carried, unwrapped
from mmcil.errors import InputError
from mmcil.functional import Sums, resized
from mmcil.labels import UNLABELLED
from mmcil.seg import PassHook

NAME = "closed_form"
GRAM = -1
"""Stands for the Gram matrix among the channels that an image has added to."""
DOUBT = 1.5
"""Background's score counts this much more when old classes are labelled, since a wrong label
stays in the sums for good."""


def _content_hash(path: str) -> int:
    return int.from_bytes(hashlib.sha256(Path(path).read_bytes()).digest()[:8], "big", signed=True)


@HOOKS.register_module()
class RidgeHook(PassHook):
    """An image enters the Gram matrix once and each class's sum once, however often it returns.

    Args:
        previous_checkpoint: The previous step's weights and sums.
        has_background: Whether channel 0 is background.
        old_classes: Channels of the previous head.
        labelled: The channels that this step's images are labelled for.
        setting: The scenario's.
        label_old: Whether the previous head labels the other old classes in images that it has
            not seen. By default it does, but for the overlapped setting, where they show none.
        ridge, balance, background_scale: Arguments of :meth:`Sums.solve`.
    """

    classifier_type = "LinearClassifier"
    added: set[tuple[int, ...]]

    def __init__(
        self,
        previous_checkpoint: str | None = None,
        has_background: bool = True,
        old_classes: int = 0,
        labelled: Sequence[int] = (),
        setting: str = "overlapped",
        label_old: bool | None = None,
        ridge: float = 0.003,
        balance: float = 0.5,
        background_scale: float = 0.5,
    ) -> None:
        if not ridge > 0:
            raise InputError(f"ridge is {ridge}, and the Gram matrix may be singular. Give 0.003.")
        self.previous_checkpoint, self.has_background = previous_checkpoint, has_background
        label_old = setting != "overlapped" if label_old is None else label_old
        self.old_classes = old_classes
        self.guessed = {*range(has_background, old_classes)} - {*labelled} if label_old else set()
        self.settings = ridge, balance, background_scale if has_background else None

    def _inherit(self, path: str) -> Sums:
        state = read_carried(path).get(NAME)
        if state is None:
            raise InputError(
                f"{path} holds no running sums, and they cannot be had without the old images. "
                "Start from a model that the closed-form method built, or use another method."
            )
        if state["backbone"] != self.backbone:
            raise InputError(
                f"The sums in {path} are of the backbone {state['backbone']}, but this step has "
                f"{self.backbone}. Restore model.backbone."
            )
        self.added = set(map(tuple, state["added"].tolist()))
        return Sums(state["gram"], state["classes"])

    def before_test(self, runner: Any) -> None:
        super().before_test(runner)
        head, keys = unwrapped(runner.model).decode_head, ("name", "channels", "layers", "mirror")
        self.backbone = {key: runner.cfg.model.backbone.get(key) for key in keys}
        self.added = set()
        self._guesses: set[tuple[int, ...]] = set()
        self.inherited = (
            self._inherit(self.previous_checkpoint) if self.previous_checkpoint else None
        )
        self.sums = Sums.zeros(head.channels, head.num_classes, next(head.parameters()).device)
        # Every process plans all images, so that they agree on which copy of an image counts.
        dataset, planned = runner.test_dataloader.dataset, []
        for index in range(len(dataset)):
            image = _content_hash(dataset.get_data_info(index)["img_path"])
            channels = [c for c in dataset.channels_shown(index) if c or not self.has_background]
            fresh = [c for c in (GRAM, *channels) if (image, c) not in self.added]
            self.added.update((image, channel) for channel in fresh)
            planned.append((image, fresh))
        self._planned = (planned[index] for index in runner.test_dataloader.sampler)

    def _with_old_classes(self, labels: Tensor, logits: Tensor) -> Tensor:
        """Fill in the previous head's classes. The classifier still holds that head's rows."""
        scores = resized(logits[:, : self.old_classes].float(), labels.shape[1:])[0].clone()
        scores[0] *= DOUBT if self.has_background else 1
        guess = scores.argmax(0, keepdim=True)
        free = labels == (0 if self.has_background else UNLABELLED)
        return guess.where(free & torch.isin(guess, guess.new_tensor([*self.guessed])), labels)

    def visit(self, model: Any, sample: Any) -> None:
        (image, planned), features = next(self._planned), sample.outputs.head_features[0]
        labels, grid = sample.gt_sem_seg.data, features.shape[1:]
        if self.guessed and GRAM in planned:
            labels = self._with_old_classes(labels, sample.outputs.logits)
            found = self.guessed.intersection(labels.unique().tolist())
            planned = [*planned, *found]
            self._guesses.update((image, channel) for channel in found)
        shares = {
            channel: F.adaptive_avg_pool2d((labels == channel).float(), grid).flatten()
            for channel in planned
            if channel != GRAM
        }
        self.sums.add(features.flatten(1).T, shares, GRAM in planned)

    def finish(self, model: Any) -> None:
        sums, classifier = self.sums, model.classifier
        self.added.update(*all_gather_object(self._guesses))
        all_reduce(sums.gram)
        all_reduce(sums.classes)
        if self.inherited is not None:
            sums.gram += self.inherited.gram.to(sums.gram)
            sums.classes[: len(self.inherited.classes)] += self.inherited.classes.to(sums.gram)
        rows = sums.solve(*self.settings)
        classifier.bias.copy_(rows[:, 0])
        classifier.weight.copy_(rows[:, 1:, None, None])

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        state = dict(
            vars(self.sums), backbone=self.backbone, added=torch.tensor(sorted(self.added))
        )
        checkpoint.setdefault(CARRIED, {})[NAME] = state
