"""The base of hooks that work on each image's outputs in a pass over the data."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from mmengine.hooks import Hook

from mmcil.engine.training.checkpoints import unwrapped


class PassHook(Hook, ABC):
    """In a ``pass`` stage, sees every training image once. It does nothing in other stages."""

    @abstractmethod
    def visit(self, model: Any, sample: Any) -> None:
        """Take one image, without gradients.

        Args:
            model: The ``IncrementalSegmentor``, in evaluation mode.
            sample: A ``SegDataSample``. Its ``image`` is the normalised ``(1, 3, H, W)`` input,
                ``outputs`` is the model's :class:`Outputs` for that batch of one, and
                ``gt_sem_seg.data`` holds the ``(1, H, W)`` training labels.
        """

    def finish(self, model: Any) -> None:
        """Finish the pass. Every process calls this, having seen only its share of the images."""

    def before_test(self, runner: Any) -> None:
        unwrapped(runner.model).raw_outputs = True

    @torch.no_grad()
    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        for sample in outputs:
            self.visit(unwrapped(runner.model), sample)

    @torch.no_grad()
    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        self.finish(unwrapped(runner.model))
