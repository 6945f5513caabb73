"""The mixin that lets a stock segmentor or detector learn from a frozen teacher."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, ClassVar

import torch
from mmengine.model import BaseModule, revert_sync_batchnorm
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmcil.compat import read_checkpoint
from mmcil.engine.config.stock import as_list, pretrained_weights
from mmcil.engine.family.axes import ClassAxes
from mmcil.engine.family.base import Family, find_family
from mmcil.engine.speed.block_compiler import BlockCompiler
from mmcil.engine.speed.convolution import use_cpu_convolutions
from mmcil.engine.speed.frozen_layers import Maps, run_frozen, run_rest, same_frozen_layers
from mmcil.engine.speed.inference import optimise_for_inference
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Settings
from mmcil.engine.training.normalisation import fix_scales, set_normalisation
from mmcil.errors import InputError

# A checkpoint may lack a few layers, such as position embeddings of another size.
MOST_UNLOADED_LAYERS = 0.1


def encode(network: Any, images: Tensor, frozen: Maps | None = None) -> Sequence[Tensor]:
    """Run a network's backbone and neck, from the ``frozen`` layers' outputs if there are any."""
    features = network.backbone(images) if frozen is None else run_rest(network.backbone, frozen)
    return features if getattr(network, "neck", None) is None else network.neck(features)


class StepModel(BaseModule):
    """Mixin that adds a teacher and further losses to an mmseg or mmdet model.

    List it before the stock model among the bases. The stock parameter names stay as they are.

    Args:
        losses: Loss configs by name, logged as ``loss_<name>``.
        labeller: Adds pseudo-labels to each batch.
        teacher: ``checkpoint``, and ``model`` if its config differs from this one's. It is
            loaded when a loss first needs it, and is no part of this model's state.
        speed: The fields of :class:`~mmcil.engine.speed.options.Speed`.
        frozen_statistics: Names of submodules whose normalisation layers keep their statistics.
        normalisation: How the network's other batch normalisation layers train.
        trainable: Names of the only submodules that train, besides the losses' own layers.
            The rest is in evaluation mode.
        **kwargs: Arguments of the stock model.
    """

    scope: ClassVar[str]
    backbone: Any
    iteration = 0

    def __init__(
        self,
        losses: Mapping[str, Mapping[str, Any]] | None = None,
        labeller: Mapping[str, Any] | None = None,
        teacher: Mapping[str, Any] | None = None,
        speed: Mapping[str, Any] | None = None,
        frozen_statistics: Sequence[str] = (),
        normalisation: str = "batch",
        trainable: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.speed = Speed.from_config(speed).chosen().fitted(self)
        self.frozen_statistics = as_list(frozen_statistics)
        self.frozen_parts()
        self.normalisation, self.trainable = normalisation, as_list(trainable)
        if normalisation == "fixed":
            fix_scales(self)
        self.losses = nn.ModuleDict({n: MODELS.build(loss) for n, loss in (losses or {}).items()})
        self.adopt_heads()
        if self.trainable:
            parts = [self.get_submodule(name) for name in (*self.trainable, "losses")]
            learning = {parameter for part in parts for parameter in part.parameters()}
            for parameter in set(self.parameters()) - learning:
                parameter.requires_grad_(False)
        self._backbone_weights = pretrained_weights(kwargs["backbone"])
        self.needs_teacher = any(loss.needs_teacher for loss in self.losses.values())
        if self.needs_teacher and not teacher:
            raise InputError("A distillation loss needs model.teacher=dict(checkpoint=...).")
        self.labeller: Any = labeller and MODELS.build(labeller)
        self.network_config: Settings = {"type": type(self).__name__, **kwargs}
        self._teacher_source = teacher or {}
        # In a list, the teacher escapes state_dict(), train(), the optimiser and DDP.
        self._teacher: list[Any] = []
        self._shares_frozen_layers = False
        if self.speed.channels_last:
            self.to(memory_format=torch.channels_last)
        if self.speed.cpu_convolutions:
            use_cpu_convolutions(self)
        if self.speed.compile_network:
            BlockCompiler(self.backbone, "the backbone", self.speed.recompute)

    @classmethod
    def wrapping(cls, stock_type: Any) -> Settings:
        """Return the config keys that build this class in place of a stock type."""
        return dict(type=cls.__name__)

    @cached_property
    def family(self) -> Family:
        """The family that this network belongs to."""
        return find_family(self.network_config, self.scope)

    @cached_property
    def class_axes(self) -> ClassAxes:
        """The layout of each tensor whose size depends on the number of classes."""
        return self.family.class_axes(self.network_config)

    def adopt_heads(self) -> None:
        """Refuse heads that the family cannot train, and keep the output layers in float32."""

    def check_batch(self, norm_batch: int) -> None:
        """Refuse to train if normalisation layers need more than ``norm_batch`` images."""
        for branch in self.train().pooled_branches() if norm_batch < 2 else ():
            if any(isinstance(x, _BatchNorm) and x.training for x in branch.modules()):
                raise InputError(
                    "The head normalises a pooled 1x1 map, which needs two images per pass. Raise "
                    "train_dataloader.batch_size, or lower optim_wrapper.accumulative_counts "
                    "or the number of processes."
                )

    def pooled_branches(self) -> list[nn.Module]:
        """Return the submodules that begin by pooling their whole input."""
        pool = nn.AdaptiveAvgPool2d
        return [m for m in self.modules() if isinstance(next(m.children(), None), pool)]

    def mixed_precision_parts(self) -> list[nn.Module]:
        """Return the submodules that only ever run under autocast."""
        return [self]

    def probe(self, image: Tensor) -> Sequence[Tensor]:
        """Run the layers on a ``(1, 3, H, W)`` image, to check that folding changes no output."""
        raise NotImplementedError

    def frozen_parts(self) -> list[nn.Module]:
        """Return the submodules whose normalisation layers keep their statistics."""
        return [self.get_submodule(name) for name in self.frozen_statistics]

    def train(self, mode: bool = True) -> "StepModel":
        super().train(mode)
        if self.trainable:
            for child in self.children():
                child.eval()
            for name in (*self.trainable, "losses"):
                self.get_submodule(name).train(mode)
        for part in self.frozen_parts():
            set_normalisation(part, "frozen")
        # Not at construction, since a Runner then replaces the layers in order to synchronise them.
        for part in (child for child in self.children() if child is not self.losses):
            set_normalisation(part, self.normalisation)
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

    def in_memory_layout(self, images: Tensor) -> Tensor:
        """Return ``(B, 3, H, W)`` images in the networks' memory layout, channels last or not."""
        layout = torch.channels_last if self.speed.channels_last else torch.contiguous_format
        return images.contiguous(memory_format=layout)

    def _build_teacher(self, checkpoint: str, model: Mapping[str, Any] | None = None) -> Any:
        saved = read_checkpoint(checkpoint)
        weights = saved.get("state_dict", saved)
        key, axis = next(iter(self.class_axes.items()))
        if key not in weights:
            raise InputError(
                f"The teacher {checkpoint} has no {key}. Give the weights of this kind of model."
            )
        family, own = self.family, self.network_config
        inherited = {key: own[key] for key in family.inference_keys if key in own}
        config = family.teacher_config({**inherited, **(model or own)})
        speed = asdict(replace(self.speed, compile_network=False))
        teacher = family.build(config, axis.classes(weights[key]), speed=speed)
        parts = tuple(f"{name}." for name, _ in teacher.named_children() if name != "losses")
        try:
            teacher.load_state_dict({k: v for k, v in weights.items() if k.startswith(parts)})
        except RuntimeError as error:
            raise InputError(f"{checkpoint} does not fit the teacher's model. {error}") from error
        return teacher

    @torch.no_grad()
    def loaded_teacher(self, images: Tensor) -> Any:
        """Return the teacher. The first call builds it on the device of ``images``."""
        if not self._teacher:
            teacher = revert_sync_batchnorm(self._build_teacher(**self._teacher_source))
            teacher.to(images.device).requires_grad_(False).eval()
            self._shares_frozen_layers = self.speed.share_frozen_layers and same_frozen_layers(
                self.backbone, teacher.backbone
            )
            self._teacher.append(optimise_for_inference(teacher, self.speed, images[:1]))
        return self._teacher[0]

    @torch.no_grad()
    def shared_maps(self, images: Tensor) -> Maps | None:
        """Run the layers that are frozen in both networks, if there are any."""
        teacher = self.loaded_teacher(images)
        with self.speed.autocast(images.device):
            return run_frozen(teacher.backbone, images) if self._shares_frozen_layers else None
