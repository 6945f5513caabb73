"""A stock encoder-decoder that can also learn from a frozen teacher."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcil.compat import private
from mmcil.engine.config.method import accepted_keys, part_class
from mmcil.engine.speed.frozen_layers import Maps
from mmcil.errors import InputError, check_choice
from mmcil.functional import Resize, resized_labels, upsampled_argmax
from mmcil.labels import UNLABELLED
from mmcil.seg.families.base import StepSegmentor
from mmcil.seg.families.dense.classifiers import Classifier, DilatedSum, LinearClassifier
from mmcil.seg.families.dense.inference import Inference
from mmcil.seg.families.dense.outputs import Batch, Outputs, run_network
from mmcil.seg.methods.losses import BatchLoss, PixelLoss, pixel_losses


def _objection(head: nn.Module) -> str | None:
    if not isinstance(head, BaseDecodeHead):
        return "it is not a BaseDecodeHead"
    for method in ("loss", "loss_by_feat", "predict", "predict_by_feat"):
        if getattr(type(head), method) is not getattr(BaseDecodeHead, method):
            return f"it has its own {method}(), so its output is not one map of class logits"
    if type(getattr(head, "conv_seg", None)) not in (nn.Conv2d, DilatedSum):
        return "it has no conv_seg convolution to grow"
    if head.conv_seg.out_channels != head.num_classes:
        return "its out_channels differs from its number of classes"
    return None


def adopt_head(head: Any, key: str, classifier: Mapping[str, Any] | None = None) -> None:
    """Refuse a head that is not dense, and give any other its :class:`Classifier`."""
    if objection := _objection(head):
        raise InputError(
            f"{key} ({type(head).__name__}) cannot learn classes incrementally: {objection}. "
            "Use a head whose forward() returns the logits of conv_seg, such as ASPPHead, "
            "PSPHead, FCNHead, UPerHead or SegformerHead."
        )
    if classifier:
        takes_count = "classes" in accepted_keys(part_class(dict(classifier), MODELS, key))
        count = {"classes": head.num_classes} if takes_count else {}
        head.conv_seg = MODELS.build({**classifier, **count, "layer": head.conv_seg})
    elif not isinstance(head.conv_seg, Classifier):
        private.change_class(head.conv_seg, LinearClassifier)


def _has_no_loss(head: Any) -> bool:
    return isinstance(head.loss_decode, nn.ModuleList) and not head.loss_decode


@MODELS.register_module()
class IncrementalSegmentor(StepSegmentor, EncoderDecoder):
    """``EncoderDecoder`` with the same parameter names, further losses and a teacher.

    It takes ``(B, 3, H, W)`` images. The sum of its losses is Eq. 3.1, or Eq. 4.4.

    Args:
        classifier: Replaces the main head's ``conv_seg``.
        loss_resolution: ``labels`` upsamples the logits; ``logits`` shrinks the labels.
        loss_limit: An iteration in which ``losses`` add up to more trains without them.
        freeze_pooled_statistics: Keep the statistics of globally pooled maps, which a batch of
            one image cannot give.
        **kwargs: Arguments of :class:`~mmcil.seg.families.base.StepSegmentor`, whose ``losses``
            apply to the main head, and of ``EncoderDecoder``. ``test_cfg`` also takes the
            keys of :class:`~mmcil.seg.families.dense.inference.Inference`.

    Attributes:
        raw_outputs: If a hook sets it, predictions hold each image's ``outputs`` and no labels.
    """

    raw_outputs = False

    def __init__(
        self,
        classifier: Mapping[str, Any] | None = None,
        loss_resolution: str = "labels",
        loss_limit: float | None = None,
        freeze_pooled_statistics: bool = False,
        **kwargs: Any,
    ) -> None:
        check_choice("model.loss_resolution", loss_resolution, ("labels", "logits"))
        self._classifier, self.freeze_pooled_statistics = classifier, freeze_pooled_statistics
        super().__init__(**kwargs)
        self.network_config.update(type="EncoderDecoder", classifier=classifier)
        self.loss_resolution, self.loss_limit = loss_resolution, loss_limit
        self.inference_options = Inference.from_config(self.test_cfg or {})

    def adopt_heads(self) -> None:
        for key, head in self.heads().items():
            if key == "decode":
                adopt_head(head, "model.decode_head", self._classifier)
            else:
                adopt_head(head, "model.auxiliary_head")
                if _has_no_loss(head):  # DDP would wait for its gradients.
                    head.requires_grad_(False)
        if losses := [loss for loss in self.losses.values() if isinstance(loss, BatchLoss)]:
            with torch.no_grad():
                probe = run_network(nn.Module.train(self, False), torch.zeros(1, 3, 64, 64))
            nn.Module.train(self)
            for loss in losses:
                loss.create_layers(self, probe)

    @property
    def classifier(self) -> Any:
        """The main head's last layer, which has a row of weights for each class."""
        return self.decode_head.conv_seg

    def probe(self, image: Tensor) -> Sequence[Tensor]:
        outputs = run_network(self, image)
        return [*outputs.features, outputs.logits]

    def frozen_parts(self) -> list[nn.Module]:
        pooled = self.pooled_branches() if self.freeze_pooled_statistics else []
        return [*super().frozen_parts(), *pooled]

    def heads(self) -> dict[str, Any]:
        """Return every head under the prefix that its losses have in the log."""
        auxiliary = getattr(self, "auxiliary_head", None)
        if isinstance(auxiliary, nn.ModuleList):
            others = {f"aux_{index}": head for index, head in enumerate(auxiliary)}
        else:
            others = {} if auxiliary is None else {"aux": auxiliary}
        return {"decode": self.decode_head, **others}

    def colours(self, images: Tensor) -> Tensor:
        """Undo the normalisation of ``(B, 3, H, W)`` inputs, to values from 0 to 255."""
        preprocessor = self.data_preprocessor
        return images * getattr(preprocessor, "std", 1) + getattr(preprocessor, "mean", 0)

    def outputs(self, images: Tensor, frozen: Maps | None = None) -> Outputs:
        """Run the encoder and the main head."""
        with self.speed.autocast(images.device):
            return run_network(self, self.in_memory_layout(images), frozen)

    @torch.no_grad()
    def teacher_outputs(self, images: Tensor, frozen: Maps | None = None) -> Outputs:
        """Run the teacher, loading it on the first call."""
        images = self.in_memory_layout(images)
        teacher = self.loaded_teacher(images)
        with self.speed.autocast(images.device):
            return run_network(teacher, images, frozen)

    def loss(self, inputs: Tensor, data_samples: Sequence[Any]) -> dict[str, Tensor]:
        labels = torch.cat([sample.gt_sem_seg.data for sample in data_samples])
        inputs = self.in_memory_layout(inputs)
        frozen = self.shared_maps(inputs) if self.needs_teacher else None
        # The teacher goes first, so its activations are gone before the student's pile up.
        teacher = self.teacher_outputs(inputs, frozen) if self.needs_teacher else None
        if self.labeller:
            labels = self.labeller(self, inputs, labels)
        student = self.outputs(inputs, frozen)
        if self.loss_resolution == "logits":
            labels = resized_labels(labels, student.logits.shape[2:])
        batch, values = Batch(inputs, labels, data_samples, student, teacher), {}
        for name, loss in self.losses.items():
            if isinstance(loss, BatchLoss):
                values.update({f"loss_{key}": term for key, term in loss(self, batch).items()})
            elif not isinstance(loss, PixelLoss):
                values[f"loss_{name}"] = loss(student, teacher, labels)
        for prefix, head in self.heads().items():
            if head is self.decode_head:
                logits = student.logits
                extra = [
                    (f"loss_{n}", x) for n, x in self.losses.items() if isinstance(x, PixelLoss)
                ]
            elif _has_no_loss(head):
                continue
            else:
                with self.speed.autocast(inputs.device):
                    logits, extra = head(student.features), []
                head.conv_seg.take_input()
            for name, value in self._head_losses(prefix, head, logits, batch, extra):
                values[name] = values[name] + value if name in values else value
        if self.loss_limit is not None and self.losses:
            names = [name for name in values if name.startswith("loss_")]
            allowed = sum(values[name] for name in names) <= self.loss_limit
            values.update({name: values[name] * allowed for name in names})
        return values

    def _head_losses(
        self,
        prefix: str,
        head: Any,
        logits: Tensor,
        batch: Batch,
        extra: list[tuple[str, PixelLoss]],
    ) -> list[tuple[str, Tensor]]:
        """Run all pixel losses in one pass, and stock ones on upsampled logits as stock does."""
        labels, teacher = batch.labels, batch.teacher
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
                samples=batch.samples,
                pixel_weight=weight,
                ignore_index=head.ignore_index,
                align_corners=head.align_corners,
                compiled=self.speed.compile_losses,
            )
            values += zip(names, sums, strict=True)
        return values

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        options = self.inference_options
        logits = options.logits(lambda images: self.outputs(images).logits, inputs)
        return options.calibrated(self.decode_head.predict_by_feat(logits, batch_img_metas))

    def predict(self, inputs: Tensor, data_samples: Any = None) -> Any:
        if self.raw_outputs:
            features, logits, head_features = self.outputs(inputs)
            for i, sample in enumerate(data_samples):
                own = slice(i, i + 1)
                sample.image = inputs[own]
                sample.outputs = Outputs(
                    [x[own] for x in features], logits[own], head_features[own]
                )
            return data_samples
        options = self.inference_options
        if self.keep_logits or options.crf is not None or not data_samples:
            samples = super().predict(inputs, data_samples)
            if options.crf is not None:
                for image, sample in zip(self.colours(inputs), samples, strict=True):
                    sample.crf_sem_seg = PixelData(data=options.refined(image, sample))
            return samples
        if self.test_cfg.get("mode", "whole") == "whole":
            all_logits = options.logits(lambda images: self.outputs(images).logits, inputs)
        else:
            # Each window is calibrated as it runs.
            all_logits = self.slide_inference(inputs, [sample.metainfo for sample in data_samples])
            options = Inference()
        height, width = inputs.shape[2:]
        for sample, logits in zip(data_samples, all_logits, strict=True):
            left, right, top, bottom = sample.get("img_padding_size", (0, 0, 0, 0))
            # Stock resizes to the input, cuts off the padding, and resizes to the original.
            rows = Resize(height, top, height - bottom, sample.ori_shape[0])
            columns = Resize(width, left, width - right, sample.ori_shape[1])
            labels = upsampled_argmax(
                logits[None], rows, columns, self.align_corners, options.calibrated
            )
            if sample.get("flip"):
                labels = labels.flip(2 if sample.flip_direction == "horizontal" else 1)
            sample.pred_sem_seg = PixelData(data=labels)
        return data_samples
