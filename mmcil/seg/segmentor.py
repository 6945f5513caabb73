"""A stock encoder-decoder that can also learn from a frozen teacher."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmcil.engine.convolution import use_cpu_convolutions
from mmcil.engine.speed import Speed
from mmcil.engine.stock import as_list, pretrained_weights
from mmcil.errors import InputError
from mmcil.functional import Resize, upsampled_argmax
from mmcil.labels import UNLABELLED
from mmcil.seg.heads import adopt_head
from mmcil.seg.losses import PixelLoss, pixel_losses
from mmcil.seg.teacher import NETWORK_KEYS, Outputs, Teacher, load_teacher

# A checkpoint may lack a few layers, such as position embeddings of another size.
MOST_UNLOADED_LAYERS = 0.1


@MODELS.register_module()
class IncrementalSegmentor(EncoderDecoder):
    """``EncoderDecoder`` with the same parameter names, further losses and a teacher.

    Args:
        losses: Loss configs by name, applied to the main head and logged as ``loss_<name>``.
        teacher: ``checkpoint``, and ``model`` if its config differs from this one's. It is
            loaded when a loss first needs it, and is no part of this model's state.
        speed: The fields of :class:`~mmcil.engine.speed.Speed`.
        frozen_statistics: Names of submodules whose normalisation layers keep their statistics.
        keep_logits: Whether predictions include full-size logits, as stock ones do.
        **kwargs: Arguments of ``EncoderDecoder``.
    """

    def __init__(
        self,
        losses: Mapping[str, Mapping[str, Any]] | None = None,
        teacher: Mapping[str, Any] | None = None,
        speed: Mapping[str, Any] | None = None,
        frozen_statistics: Sequence[str] = (),
        keep_logits: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.speed = Speed.from_config(speed).chosen()
        self.keep_logits = keep_logits
        self.frozen_statistics = as_list(frozen_statistics)
        for name in self.frozen_statistics:
            self.get_submodule(name)
        self.losses = nn.ModuleDict({n: MODELS.build(loss) for n, loss in (losses or {}).items()})
        for key, head in self.heads().items():
            adopt_head(head, "model.decode_head" if key == "decode" else "model.auxiliary_head")
        self._backbone_weights = pretrained_weights(kwargs["backbone"])
        self._needs_teacher = any(loss.needs_teacher for loss in self.losses.values())
        if self._needs_teacher and not teacher:
            raise InputError("A distillation loss needs model.teacher=dict(checkpoint=...).")
        self._teacher_source = {
            "model": {k: kwargs.get(k) for k in NETWORK_KEYS},
            **(teacher or {}),
        }
        # In a list, the teacher escapes state_dict(), train(), the optimiser and DDP.
        self._teacher: list[Teacher] = []
        if self.speed.channels_last:
            self.to(memory_format=torch.channels_last)
        if self.speed.cpu_convolutions:
            use_cpu_convolutions(self)
        if self.speed.compile_network:
            self.backbone.compile()

    def heads(self) -> dict[str, Any]:
        """Return every head under the prefix that its losses have in the log."""
        auxiliary = getattr(self, "auxiliary_head", None)
        if isinstance(auxiliary, nn.ModuleList):
            others = {f"aux_{index}": head for index, head in enumerate(auxiliary)}
        else:
            others = {} if auxiliary is None else {"aux": auxiliary}
        return {"decode": self.decode_head, **others}

    def train(self, mode: bool = True) -> "IncrementalSegmentor":
        super().train(mode)
        for name in self.frozen_statistics:
            for module in self.get_submodule(name).modules():
                if isinstance(module, _BatchNorm):
                    module.eval()
        return self

    def init_weights(self) -> None:
        """Initialise as stock does, but refuse pretrained weights made for another backbone."""
        layers = [weight for weight in self.backbone.parameters() if weight.ndim > 1]
        before = [weight.detach().clone() for weight in layers] if self._backbone_weights else []
        # Random numbers fill memory in order, so the layout would change the initial weights.
        self.to(memory_format=torch.contiguous_format)
        super().init_weights()
        if self.speed.channels_last:
            self.to(memory_format=torch.channels_last)
        unloaded = sum(map(torch.equal, layers, before))
        if unloaded > MOST_UNLOADED_LAYERS * len(layers):
            raise InputError(
                f"{self._backbone_weights[0]} does not fit the backbone: {unloaded} of its "
                f"{len(layers)} layers stayed random. Set model.backbone.init_cfg.checkpoint to "
                "this backbone's weights."
            )

    def _laid_out(self, images: Tensor) -> Tensor:
        layout = torch.channels_last if self.speed.channels_last else torch.contiguous_format
        return images.contiguous(memory_format=layout)

    def outputs(self, images: Tensor) -> Outputs:
        """Run the encoder and the main head."""
        with self.speed.autocast(images.device):
            features = self.extract_feat(self._laid_out(images))
            return Outputs(features, self.decode_head(features))

    @torch.no_grad()
    def teacher_outputs(self, images: Tensor) -> Outputs:
        """Run the teacher, loading it on the first call."""
        images = self._laid_out(images)
        if not self._teacher:
            self._teacher.append(
                load_teacher(speed=self.speed, image=images[:1], **self._teacher_source)
            )
        with self.speed.autocast(images.device):
            return self._teacher[0](images)

    def loss(self, inputs: Tensor, data_samples: Sequence[Any]) -> dict[str, Tensor]:
        labels = torch.cat([sample.gt_sem_seg.data for sample in data_samples])
        inputs = self._laid_out(inputs)
        # The teacher goes first, so its activations are gone before the student's pile up.
        teacher = self.teacher_outputs(inputs) if self._needs_teacher else None
        student = self.outputs(inputs)
        values = {
            f"loss_{name}": loss(student, teacher, labels)
            for name, loss in self.losses.items()
            if not isinstance(loss, PixelLoss)
        }
        for prefix, head in self.heads().items():
            if head is self.decode_head:
                logits = student.logits
                extra = [
                    (f"loss_{n}", x) for n, x in self.losses.items() if isinstance(x, PixelLoss)
                ]
            else:
                with self.speed.autocast(inputs.device):
                    logits, extra = head(student.features), []
            for name, value in self._head_losses(prefix, head, logits, labels, extra, teacher):
                values[name] = values[name] + value if name in values else value
        return values

    def _head_losses(
        self,
        prefix: str,
        head: Any,
        logits: Tensor,
        labels: Tensor,
        extra: list[tuple[str, PixelLoss]],
        teacher: Outputs | None,
    ) -> list[tuple[str, Tensor]]:
        """Run all pixel losses in one pass, and stock ones on upsampled logits as stock does."""
        own = (
            head.loss_decode if isinstance(head.loss_decode, nn.ModuleList) else [head.loss_decode]
        )
        named = [(f"{prefix}.{loss.loss_name}", loss) for loss in own]
        stock = [(name, loss) for name, loss in named if not isinstance(loss, PixelLoss)]
        fused = [(name, loss) for name, loss in named if isinstance(loss, PixelLoss)] + extra
        values, weight = [], None
        if stock or head.sampler is not None:
            full = nn.functional.interpolate(
                logits, labels.shape[1:], mode="bilinear", align_corners=head.align_corners
            ).contiguous()
            known = labels.long().masked_fill(labels == UNLABELLED, head.ignore_index)
            weight = None if head.sampler is None else head.sampler.sample(full, known[:, None])
            options = dict(weight=weight, ignore_index=head.ignore_index)
            values = [(name, loss(full, known, **options)) for name, loss in stock]
        if fused:
            names, losses = zip(*fused, strict=True)
            sums = pixel_losses(
                losses,
                logits,
                labels,
                teacher.logits if teacher is not None and extra else None,
                pixel_weight=weight,
                ignore_index=head.ignore_index,
                align_corners=head.align_corners,
                compiled=self.speed.compile_losses,
            )
            values += zip(names, sums, strict=True)
        return values

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        return self.decode_head.predict_by_feat(self.outputs(inputs).logits, batch_img_metas)

    def predict(self, inputs: Tensor, data_samples: Any = None) -> Any:
        if self.keep_logits or not data_samples or self.test_cfg.get("mode", "whole") != "whole":
            return super().predict(inputs, data_samples)
        height, width = inputs.shape[2:]
        for sample, logits in zip(data_samples, self.outputs(inputs).logits, strict=True):
            left, right, top, bottom = sample.get("img_padding_size", (0, 0, 0, 0))
            # Stock resizes to the input, cuts off the padding, and resizes to the original.
            rows = Resize(height, top, height - bottom, sample.ori_shape[0])
            columns = Resize(width, left, width - right, sample.ori_shape[1])
            labels = upsampled_argmax(logits[None], rows, columns, self.align_corners)
            if sample.get("flip"):
                labels = labels.flip(2 if sample.flip_direction == "horizontal" else 1)
            sample.pred_sem_seg = PixelData(data=labels)
        return data_samples

    def test_step(self, data: dict[str, Any]) -> list[Any]:
        """Batch neighbouring images of equal size; the stock preprocessor demands one size."""
        pairs = zip(data["inputs"], data["data_samples"], strict=True)
        predictions = []
        for _, group in groupby(pairs, key=lambda pair: pair[0].shape):
            inputs, samples = map(list, zip(*group, strict=True))
            predictions += super().test_step({"inputs": inputs, "data_samples": samples})
        return predictions

    def val_step(self, data: dict[str, Any]) -> list[Any]:
        return self.test_step(data)
