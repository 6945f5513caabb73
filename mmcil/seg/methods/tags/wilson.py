"""WILSON: a localiser turns tags and the old model's scores into soft pixel labels."""

from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from mmcil.errors import InputError, check_choice
from mmcil.functional import localisation
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods.tags.localiser import Localiser, TagLoss, head_inputs, small_colours

PRIORS = ("sigmoid", "softmax", "fixed", "none")
ABSENT = -1e4
"""The logit of a class that takes no part."""


@MODELS.register_module()
class WilsonLoss(TagLoss):
    """Eq. 5.7, 5.8 and 5.12 and the self-supervised loss, all on the ``(B, C, h, w)`` logits' grid.

    They are logged as ``cls``, ``loc``, ``seg`` and ``sss``.

    Args:
        alpha: Eq. 5.10's share of the hard label.
        prior: Table 5.8. The localiser learns the old classes by Eq. 5.8 (``sigmoid``) or by a
            ``softmax`` cross-entropy, takes the teacher's logits as they are (``fixed``), or has
            a constant for background (``none``).
        channels: The localiser's width.
        **kwargs: Arguments of :class:`TagLoss`.
    """

    needs_teacher = True
    needs_sigmoid_teacher = True

    def __init__(
        self, alpha: float = 0.5, prior: str = "sigmoid", channels: int = 256, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_choice("prior of WilsonLoss", prior, PRIORS)
        if not 0 <= alpha <= 1:
            raise InputError(f"alpha of WilsonLoss is {alpha}. Give a share from 0 to 1.")
        self.alpha, self.prior, self.channels = alpha, prior, channels

    def create_layers(self, model: Any, probe: Outputs) -> None:
        self.localiser = Localiser(head_inputs(model, probe).shape[1], self.classes, self.channels)

    def localise(self, model: Any, features: Tensor, teacher: Tensor) -> Tensor:
        """Return the localiser's logits, with any prior in the untagged classes' place."""
        with model.speed.autocast(features.device):
            logits = self.localiser(features)
        if self.prior in ("sigmoid", "softmax"):
            return logits
        given = teacher[:, : self.first_tagged]
        if self.prior == "none":
            given = torch.full_like(given, ABSENT)
            given[:, 0] = 1
        return torch.cat([given, logits[:, self.first_tagged :]], 1)

    def prior_loss(self, logits: Tensor, teacher: Tensor) -> Tensor:
        """Eq. 5.8, or its softmax form."""
        old = teacher.shape[1]
        if self.prior == "sigmoid":
            return F.binary_cross_entropy_with_logits(logits[:, :old], teacher.sigmoid())
        if self.prior == "softmax":
            return -(teacher.softmax(1) * logits.log_softmax(1)[:, :old]).sum(1).mean()
        return logits.new_zeros(())

    def teacher_scores(self, logits: Tensor) -> Tensor:
        """Return logits whose sigmoids are the teacher's scores."""
        return logits

    def segmentation_loss(self, *maps: Tensor) -> Tensor:
        """Eq. 5.12, from the student's logits, the pseudo-labels, the teacher's scores and tags."""
        return localisation.segmentation_loss(*maps)

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        student, teacher = batch.student.logits, self.teacher_scores(batch.teacher.logits)
        features, tags = head_inputs(model, batch.student), self.tags(batch.samples, student)
        if not self.warming_up:
            with torch.no_grad():
                self.localiser.share_statistics()
                self.localiser.eval()
                masks = self.localise(model, features, teacher).softmax(1)
                self.localiser.train(self.training)
        logits, tagged = self.localise(model, features, teacher), slice(self.first_tagged, None)
        scores = localisation.pooled_scores(logits)
        terms = {
            "cls": F.binary_cross_entropy_with_logits(scores[:, tagged], tags[:, tagged]),
            "loc": self.prior_loss(logits, teacher),
        }
        if self.warming_up:
            # The head must stay in the graph, since every process needs its gradient.
            return {**terms, "sss": logits.new_zeros(()), "seg": 0 * student.sum()}
        refined = localisation.refine(masks, small_colours(model, batch.images, masks.shape[2:]))
        pseudo = localisation.soft_pseudo_labels(masks, tags, self.alpha)
        return {
            **terms,
            "sss": localisation.self_supervised_loss(logits, refined, tags),
            "seg": self.segmentation_loss(student, pseudo, teacher.sigmoid(), tags),
        }


@MODELS.register_module()
class SoftmaxWilsonLoss(WilsonLoss):
    """WILSON for a model that was trained with a softmax. It is not in the thesis.

    The teacher's ``(B, K, h, w)`` probabilities stand for its sigmoids in Eq. 5.8, and Eq. 5.12
    becomes a softmax cross-entropy, so the student's logits keep their meaning.
    """

    needs_sigmoid_teacher = False

    def teacher_scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(1).logit(1e-6)

    def segmentation_loss(self, *maps: Tensor) -> Tensor:
        return localisation.softmax_segmentation_loss(*maps)
