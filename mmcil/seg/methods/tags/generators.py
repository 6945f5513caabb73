"""Mask generators: layers on the encoder that learn from tags where each class lies.

Their maps are ``(B, 1 + K, h, w)``: background, then the ``K`` classes that have tags.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.speed.precision import Float32Conv2d
from mmcil.functional import activation_maps, localisation, resized
from mmcil.functional.activation_maps import peak_normalised, strongest_only, tag_loss
from mmcil.seg.families.dense.outputs import Batch, Outputs
from mmcil.seg.methods.tags.localiser import Localiser, TagLoss, head_inputs, small_colours

REDUCED_WIDTHS = (64, 128)


class MaskGenerator(TagLoss):
    """A loss whose layers predict masks. Name it ``generator`` for ``PseudoMaskHook`` to find."""

    @property
    def map_count(self) -> int:
        """The number of maps, ``1 + K``."""
        return 1 + self.classes - self.first_tagged

    def tags(self, samples: Sequence[Any], logits: Tensor) -> Tensor:
        flags = super().tags(samples, logits)
        return torch.cat([flags[:, :1], flags[:, self.first_tagged :]], 1)

    @abstractmethod
    def evidence(self, model: Any, images: Tensor, outputs: Outputs) -> Tensor:
        """Return maps that may be averaged over views of an image."""

    @abstractmethod
    def scores(self, evidence: Tensor) -> Tensor:
        """Return maps whose arg-max, among an image's tags, is its mask."""


@MODELS.register_module()
class CAMLoss(MaskGenerator):
    """Class activation maps (Zhou et al., 2016): a linear classifier of the pooled deepest level.

    It takes ``(B, D, h, w)`` encoder features and ``(B, C)`` tags. The thesis gives no equation.

    Args:
        threshold: A pixel is background unless a class reaches this share of its peak there.
        **kwargs: Arguments of :class:`TagLoss`.
    """

    def __init__(self, threshold: float = 0.2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threshold = threshold

    def create_layers(self, model: Any, probe: Outputs) -> None:
        self.classifier = Float32Conv2d(probe.features[-1].shape[1], self.map_count, 1, bias=False)

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        tags = self.tags(batch.samples, batch.student.logits)
        return {"cls": tag_loss(self.classifier(batch.student.features[-1]), tags)}

    def evidence(self, model: Any, images: Tensor, outputs: Outputs) -> Tensor:
        return self.classifier(outputs.features[-1]).relu()

    def scores(self, evidence: Tensor) -> Tensor:
        scores = peak_normalised(evidence)
        scores[:, 0] = self.threshold
        return scores


@MODELS.register_module()
class EPSLoss(CAMLoss):
    """EPS: activation maps that must also add up to a given saliency map.

    It takes ``(B, D, h, w)`` encoder features and ``(B, C)`` tags. The thesis gives no equation.

    Args:
        overlap: A class is foreground if more than this share of its region is salient.
        **kwargs: Arguments of :class:`CAMLoss`.
    """

    needs_prior_maps = True

    def __init__(self, overlap: float = 0.4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.overlap = overlap

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        logits = self.classifier(batch.student.features[-1])
        tags = self.tags(batch.samples, batch.student.logits)
        priors = torch.stack([sample.prior.data for sample in batch.samples])
        saliency = F.interpolate(priors, logits.shape[2:], mode="nearest-exact")
        return {
            "cls": tag_loss(logits, tags),
            "saliency": activation_maps.saliency_loss(logits, saliency, tags, self.overlap),
        }

    def evidence(self, model: Any, images: Tensor, outputs: Outputs) -> Tensor:
        return self.classifier(outputs.features[-1]).softmax(1)


@MODELS.register_module()
class SEAMLoss(CAMLoss):
    """SEAM: activation maps, refined by pixel correlation, that agree between two scales.

    It takes ``(B, D, h, w)`` encoder features and ``(B, C)`` tags. The thesis gives no equation.

    Args:
        scale: The size of the second view.
        **kwargs: Arguments of :class:`CAMLoss`.
    """

    def __init__(self, scale: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def create_layers(self, model: Any, probe: Outputs) -> None:
        super().create_layers(model, probe)
        levels = zip(probe.features[-3:-1] or probe.features, REDUCED_WIDTHS, strict=False)
        self.reducers = nn.ModuleList(
            Float32Conv2d(level.shape[1], width, 1, bias=False) for level, width in levels
        )
        width = sum(REDUCED_WIDTHS[: len(self.reducers)])
        self.embedding = Float32Conv2d(3 + width, width, 1, bias=False)

    def maps(self, images: Tensor, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """Return the plain maps and the refined ones, on the grid of the finest level used."""
        levels = outputs.features[-3:-1] or outputs.features
        size = levels[0].shape[2:]
        deepest = F.dropout2d(outputs.features[-1], 0.5, self.training)
        plain = resized(self.classifier(deepest), size)
        cues = [reduce(x.detach()).relu() for reduce, x in zip(self.reducers, levels, strict=True)]
        features = self.embedding(torch.cat([resized(x, size) for x in (images, *cues)], 1))
        seeds = strongest_only(peak_normalised(plain.detach()))
        return plain, activation_maps.correlate(seeds, features)

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        tags = self.tags(batch.samples, batch.student.logits)
        size = [round(side * self.scale) for side in batch.images.shape[2:]]
        shrunk = resized(batch.images, size, align_corners=True)
        views = self.maps(batch.images, batch.student), self.maps(shrunk, model.outputs(shrunk))
        quiet = activation_maps.quiet_quarter_loss
        classification = [tag_loss(plain, tags) + quiet(refined, tags) for plain, refined in views]
        large, large_refined, small, small_refined = (
            resized(peak_normalised(maps), size, True) * tags[..., None, None]
            for view in views
            for maps in view
        )
        cross = activation_maps.cross_view_loss
        return {
            "cls": torch.stack(classification).mean(),
            "er": (large - small)[:, 1:].abs().mean(),
            "ecr": cross(large_refined, small) + cross(small_refined, large),
        }

    def evidence(self, model: Any, images: Tensor, outputs: Outputs) -> Tensor:
        return self.maps(images, outputs)[1]


@MODELS.register_module()
class SingleStageLoss(MaskGenerator):
    """SS (Araslanov and Roth, 2020): WILSON's localiser, pooling and PAMR, without an old model.

    It takes ``(B, D, h, w)`` encoder features and ``(B, C)`` tags. The thesis gives no equation.

    Args:
        channels: The localiser's width.
        **kwargs: Arguments of :class:`TagLoss`.
    """

    def __init__(self, channels: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels

    def create_layers(self, model: Any, probe: Outputs) -> None:
        width = head_inputs(model, probe).shape[1]
        self.localiser = Localiser(width, self.map_count - 1, self.channels)

    def logits(self, model: Any, outputs: Outputs) -> Tensor:
        """Return the localiser's logits, after a constant for background."""
        with model.speed.autocast(outputs.logits.device):
            return F.pad(self.localiser(head_inputs(model, outputs)), (0, 0, 0, 0, 1, 0), value=1)

    def _refined(self, model: Any, images: Tensor, logits: Tensor) -> Tensor:
        masks = logits.softmax(1)
        return localisation.refine(masks, small_colours(model, images, masks.shape[2:]))

    def terms(self, model: Any, batch: Batch) -> dict[str, Tensor]:
        logits = self.logits(model, batch.student)
        tags = self.tags(batch.samples, batch.student.logits)
        scores = localisation.pooled_scores(logits)
        terms = {"cls": F.binary_cross_entropy_with_logits(scores[:, 1:], tags[:, 1:])}
        if self.warming_up:
            return {**terms, "sss": logits.new_zeros(())}
        refined = self._refined(model, batch.images, logits)
        return {**terms, "sss": localisation.self_supervised_loss(logits, refined, tags)}

    def evidence(self, model: Any, images: Tensor, outputs: Outputs) -> Tensor:
        return self._refined(model, images, self.logits(model, outputs))

    def scores(self, evidence: Tensor) -> Tensor:
        return evidence
