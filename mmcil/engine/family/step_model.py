"""What a stock segmentor or detector needs in order to learn from a frozen teacher."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseModule, revert_sync_batchnorm
from mmengine.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.config.method import method_key, part_class
from mmcil.engine.config.stock import as_list, clear_pretrained, pretrained_weights
from mmcil.engine.speed.block_compiler import BlockCompiler
from mmcil.engine.speed.convolution import use_cpu_convolutions
from mmcil.engine.speed.frozen_layers import Maps, run_frozen, run_rest, same_frozen_layers
from mmcil.engine.speed.inference import made_fast
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Settings, StageContext
from mmcil.engine.training.normalisation import NORMALISATIONS, fix_scales, set_normalisation
from mmcil.errors import InputError, check_choice

# A checkpoint may lack a few layers, such as position embeddings of another size.
MOST_UNLOADED_LAYERS = 0.1


def add_method(model: Settings, context: StageContext, network_keys: Sequence[str]) -> None:
    """Give a step's model config the method's losses, and the previous step's network."""
    method = context.method
    model["losses"] = {
        name: context.complete(loss, MODELS, f"losses.{name}")
        for name, loss in method.losses.items()
    }
    if method.normalisation:
        key = f"{method_key(context.step.index)}.normalisation"
        check_choice(key, method.normalisation, NORMALISATIONS)
        model["normalisation"] = method.normalisation
    if method.trainable:
        model["trainable"] = method.trainable
    if context.previous_model is not None:
        previous = {k: v for k, v in context.previous_model.items() if k in network_keys}
        clear_pretrained(previous)
        losses = [part_class(loss, MODELS, "loss") for loss in model["losses"].values()]
        late = any(getattr(loss, "teacher_starts_the_stage", False) for loss in losses)
        checkpoint = context.start_from if late else context.previous_checkpoint
        model["teacher"] = {"checkpoint": str(checkpoint), "model": previous}


def encode(network: Any, images: Tensor, frozen: Maps | None = None) -> Sequence[Tensor]:
    """Run a network's backbone and neck, from the ``frozen`` layers' outputs if there are any."""
    features = network.backbone(images) if frozen is None else run_rest(network.backbone, frozen)
    return features if getattr(network, "neck", None) is None else network.neck(features)


class StepModel(BaseModule):
    """Goes before a stock model among a class's bases. It adds no parameter names of its own.

    Args:
        losses: Loss configs by name, logged as ``loss_<name>``.
        teacher: ``checkpoint``, and ``model`` if its config differs from this one's. It is
            loaded when a loss first needs it, and is no part of this model's state.
        speed: The fields of :class:`~mmcil.engine.speed.options.Speed`.
        frozen_statistics: Names of submodules whose normalisation layers keep their statistics.
        normalisation: How the network's other batch normalisation layers train.
        trainable: Names of the only submodules that train, besides the losses' own layers.
            The rest is in evaluation mode.
        **kwargs: Arguments of the stock model.
    """

    backbone: Any
    iteration = 0

    def __init__(
        self,
        losses: Mapping[str, Mapping[str, Any]] | None = None,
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
        self._teacher_source = {"model": kwargs, **(teacher or {})}
        # In a list, the teacher escapes state_dict(), train(), the optimiser and DDP.
        self._teacher: list[Any] = []
        self._shares_frozen_layers = False
        if self.speed.channels_last:
            self.to(memory_format=torch.channels_last)
        if self.speed.cpu_convolutions:
            use_cpu_convolutions(self)
        if self.speed.compile_network:
            BlockCompiler(self.backbone, "the backbone", self.speed.recompute)

    def adopt_heads(self) -> None:
        """Refuse heads that cannot grow, and keep the output layers in float32."""
        raise NotImplementedError

    def build_teacher(self, model: Mapping[str, Any], checkpoint: str) -> nn.Module:
        """Return the loaded teacher. Its ``probe(image)`` must run all its layers once."""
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

    def laid_out(self, images: Tensor) -> Tensor:
        """Return images in the memory layout that the networks have."""
        layout = torch.channels_last if self.speed.channels_last else torch.contiguous_format
        return images.contiguous(memory_format=layout)

    @torch.no_grad()
    def loaded_teacher(self, images: Tensor) -> Any:
        """Return the teacher. The first call builds it on the device of ``images``."""
        if not self._teacher:
            # Building draws random numbers, which must not shift a resumed run's dropout.
            with torch.random.fork_rng(devices=[]):
                teacher = revert_sync_batchnorm(self.build_teacher(**self._teacher_source))
            teacher.to(images.device).requires_grad_(False).eval()
            self._shares_frozen_layers = self.speed.share_frozen_layers and same_frozen_layers(
                self.backbone, teacher.backbone
            )
            self._teacher.append(made_fast(teacher, self.speed, lambda t: t.probe(images[:1])))
        return self._teacher[0]

    @torch.no_grad()
    def shared_maps(self, images: Tensor) -> Maps | None:
        """Run the layers that are frozen in both networks, if there are any."""
        teacher = self.loaded_teacher(images)
        with self.speed.autocast(images.device):
            return run_frozen(teacher.backbone, images) if self._shares_frozen_layers else None
