"""The keys that mmcil adds to a segmentor's ``test_cfg``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from mmcil.errors import InputError, check_keys
from mmcil.functional import resized
from mmcil.functional.crf import CrfSettings, dense_crf


@dataclass(frozen=True)
class Inference:
    """How logits become labels.

    Attributes:
        scales: The image runs at each, and every logit takes its maximum over them.
        calibration: Calibrated stacking subtracts this from each seen class's probability,
            before the arg-max of Eq. 4.12.
        seen_classes: How many channels, from the first, are seen classes.
        crf: The fields of :class:`~mmcil.functional.crf.CrfSettings`, or None for no dense CRF.
    """

    scales: Sequence[float] = (1.0,)
    calibration: float = 0.0
    seen_classes: int = 0
    crf: Mapping[str, Any] | None = None

    @classmethod
    def from_config(cls, test_cfg: Mapping[str, Any]) -> "Inference":
        """Check the keys of ``test_cfg``, and take those that stock does not know."""
        own = [key.name for key in fields(cls)]
        check_keys(test_cfg, (*own, "mode", "crop_size", "stride"), "model.test_cfg")
        options = cls(**{key: test_cfg[key] for key in own if key in test_cfg})
        check_keys(options.crf or {}, CrfSettings._fields, "model.test_cfg.crf")
        if not isinstance(options.scales, Sequence) or min(options.scales, default=0) <= 0:
            raise InputError("model.test_cfg.scales must list positive factors, such as [1, 1.5].")
        if not 0 <= options.calibration < 1:
            raise InputError("model.test_cfg.calibration is a probability. Give 0 to below 1.")
        if options.calibration and options.crf is not None:
            raise InputError("model.test_cfg.crf needs uncalibrated scores. Set calibration=0.")
        return options

    def logits(self, network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        """Return the maximum over the scales, on the finest of their grids."""
        sizes = [[round(side * s) for side in images.shape[2:]] for s in sorted(self.scales)]
        *coarser, best = (network(resized(images, size)) for size in sizes)
        for logits in coarser:
            best = torch.maximum(best, resized(logits, best.shape[2:]))
        return best

    def calibrated(self, logits: Tensor) -> Tensor:
        """Return scores along dimension 1 whose arg-max is the prediction."""
        if not self.calibration:
            return logits
        scores = logits.softmax(1)
        scores[:, : self.seen_classes] -= self.calibration
        return scores

    def refined(self, image: Tensor, sample: Any) -> Tensor:
        """Return the ``(1, H, W)`` labels of a dense CRF on a stock prediction and its input."""
        left, right, top, bottom = sample.get("img_padding_size", (0, 0, 0, 0))
        image = image[None, :, top : image.shape[1] - bottom, left : image.shape[2] - right]
        if sample.get("flip"):
            image = image.flip(3 if sample.flip_direction == "horizontal" else 2)
        logits = sample.seg_logits.data
        colours = resized(image, logits.shape[1:])[0]
        return dense_crf(logits, colours, CrfSettings(**(self.crf or {}))).argmax(0, keepdim=True)
