"""EWC, PI and RW: hooks that keep important parameters near their old values."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch import Tensor

from mmcil.compat import read_checkpoint
from mmcil.engine.family.axes import ClassAxes, ClassAxis
from mmcil.engine.family.growth import class_axes
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.errors import InputError
from mmcil.functional import importance as maths

ByName = dict[str, Tensor]
State = dict[str, ByName]


class ImportanceHook(Hook, ABC):
    """Gathers statistics from each update's gradient, then adds the penalty's gradient to it.

    The penalty is ``loss_weight * sum(importance * (parameter - previous step's)^2)``. Gradients
    are read after they were averaged over processes, unscaled and clipped.

    Args:
        loss_weight: The penalty's weight.
        previous_checkpoint: The previous step's weights and statistics. Without it the hook only
            gathers, as in step 0.
    """

    # After StepTransitionHook has set the weights, and before the losses are recorded.
    priority = 5
    name: ClassVar[str]

    def __init__(self, loss_weight: float = 1.0, previous_checkpoint: str | None = None) -> None:
        self.loss_weight = loss_weight
        self.previous_checkpoint = previous_checkpoint
        self.parameters: ByName = {}
        self.axes: ClassAxes = {}
        self.state: State = {}
        self.inherited: State = {}
        self._anchors: ByName = {}
        self._root_importance: ByName = {}
        self._penalty: Tensor | None = None

    @abstractmethod
    def initial_state(self) -> State:
        """Return the running statistics at the start of a step."""

    @abstractmethod
    def gather(self, names: list[str], gradients: list[Tensor], iteration: int) -> None:
        """Update the running statistics of the parameters that have a gradient."""

    @abstractmethod
    def summary(self) -> State:
        """Return what the next step inherits."""

    @abstractmethod
    def importance(self, name: str) -> Tensor:
        """Return a parameter's importance from the inherited statistics."""

    def grown(self, name: str, old: Tensor | None, start: Tensor) -> Tensor:
        """Write ``old`` into ``start``, which has a parameter's shape. New classes' rows stay."""
        if old is None:
            return start
        if old.shape == start.shape:
            return start.copy_(old)
        return self.axes.get(name, ClassAxis()).copy_old(old, start)

    def filled(self, fill: float, inherit: str | None = None) -> ByName:
        """Return one tensor per parameter: the inherited statistic, if any, and else ``fill``."""
        old = self.inherited.get(inherit or "", {})
        return {
            name: self.grown(name, old.get(name), torch.full_like(parameter, fill))
            for name, parameter in self.parameters.items()
        }

    def snapshot(self) -> ByName:
        """Copy the parameters."""
        return {name: parameter.clone() for name, parameter in self.parameters.items()}

    def pick(self, statistic: str | None, names: list[str]) -> list[Tensor]:
        """List a running statistic, or with None the parameters themselves."""
        source = self.parameters if statistic is None else self.state[statistic]
        return [source[name] for name in names]

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        if runner.cfg.get("resume"):
            self.state = checkpoint["method_state"][self.name]

    def before_train(self, runner: Any) -> None:
        trained = {n: p for n, p in unwrapped(runner.model).named_parameters() if p.requires_grad}
        self.parameters = {name: parameter.detach() for name, parameter in trained.items()}
        if self.previous_checkpoint is not None:
            self.axes = class_axes(runner)
            self._load_previous(self.previous_checkpoint)
        self.state = self.state or self.initial_state()

        def before_update(optimizer: Any, *_: Any) -> None:
            # A fused optimiser is called even when fp16 overflowed, and skips the update itself.
            if getattr(optimizer, "found_inf", False):
                return
            gradients = {name: p.grad for name, p in trained.items() if p.grad is not None}
            self.gather(list(gradients), list(gradients.values()), runner.iter)
            self._penalise(gradients)

        runner.optim_wrapper.optimizer.register_step_pre_hook(before_update)

    def _load_previous(self, path: str) -> None:
        checkpoint = read_checkpoint(path)
        self.inherited = checkpoint.get("importance", {}).get(self.name)
        if not self.inherited:
            raise InputError(
                f"{path} holds no {self.name.upper()} importance weights. Train the earlier steps "
                f"with {type(self).__name__} too, in method.first_step.hooks."
            )
        for name in self.parameters.keys() & next(iter(self.inherited.values())).keys():
            self._anchors[name], self._root_importance[name] = (
                self.grown(name, old, torch.zeros_like(self.parameters[name]))
                for old in (checkpoint["state_dict"][name], self.importance(name).sqrt())
            )
        self._penalty = next(iter(self.parameters.values())).new_zeros(())

    def _penalise(self, gradients: ByName) -> None:
        names = [name for name in gradients if name in self._anchors]
        if names:
            self._penalty = maths.add_penalty_(
                [gradients[name] for name in names],
                self.pick(None, names),
                [self._anchors[name] for name in names],
                [self._root_importance[name] for name in names],
                self.loss_weight,
            )

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._penalty is not None:
            outputs[f"loss_{self.name}"] = self._penalty
            outputs["loss"] = outputs["loss"] + self._penalty

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        if not self.state:  # A stage that does not train.
            return
        if checkpoint["meta"].get("final"):
            checkpoint.setdefault("importance", {})[self.name] = self.summary()
        elif "optimizer" in checkpoint:
            checkpoint.setdefault("method_state", {})[self.name] = self.state


@HOOKS.register_module()
class EWCHook(ImportanceHook):
    """Elastic weight consolidation: importance is a running mean of squared gradients.

    Args:
        alpha: Weight of the newest batch in that mean.
        **kwargs: Arguments of :class:`ImportanceHook`.
    """

    name = "ewc"

    def __init__(self, alpha: float = 0.9, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = alpha

    def initial_state(self) -> State:
        return {"fisher": self.filled(1.0, inherit="fisher")}

    def gather(self, names: list[str], gradients: list[Tensor], iteration: int) -> None:
        maths.update_fisher_(self.pick("fisher", names), gradients, self.alpha)

    def summary(self) -> State:
        return {"fisher": self.state["fisher"]}

    def importance(self, name: str) -> Tensor:
        return maths.unit_range(self.inherited["fisher"][name])


@HOOKS.register_module()
class PIHook(ImportanceHook):
    """Path integral: importance is a parameter's share in lowering the loss, per distance moved.

    Args:
        damping: Added to the squared distance.
        **kwargs: Arguments of :class:`ImportanceHook`.
    """

    name = "pi"

    def __init__(self, damping: float = 1e-20, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.damping = damping

    def initial_state(self) -> State:
        return {"path": self.filled(0.0), "start": self.snapshot(), "before": self.snapshot()}

    def gather(self, names: list[str], gradients: list[Tensor], iteration: int) -> None:
        before, now = self.pick("before", names), self.pick(None, names)
        maths.update_path_(self.pick("path", names), gradients, before, now)
        torch._foreach_copy_(before, now)

    def summary(self) -> State:
        scores = self.filled(0.0, inherit="score")
        path, start = self.state["path"], self.state["start"]
        for name, end in self.parameters.items():
            scores[name] += maths.path_score(path[name], start[name], end, self.damping)
        return {"score": scores}

    def importance(self, name: str) -> Tensor:
        return maths.unit_range(self.inherited["score"][name])


@HOOKS.register_module()
class RWHook(EWCHook):
    """Riemannian walk: EWC's importance plus a path score measured in the Fisher metric.

    Args:
        interval: Iterations between updates of the path score.
        **kwargs: Arguments of :class:`EWCHook`.
    """

    name = "rw"

    def __init__(self, interval: int = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.interval = interval

    def initial_state(self) -> State:
        return {**super().initial_state(), "walk": self.filled(0.0), "before": self.snapshot()}

    def gather(self, names: list[str], gradients: list[Tensor], iteration: int) -> None:
        if iteration % self.interval == 0:
            before, now = self.pick("before", names), self.pick(None, names)
            fisher = self.pick("fisher", names)
            maths.update_walk_(self.pick("walk", names), gradients, fisher, before, now)
            torch._foreach_copy_(before, now)
        super().gather(names, gradients, iteration)

    def summary(self) -> State:
        scores = {name: walk.clamp_min(0) for name, walk in self.state["walk"].items()}
        for name, old in self.inherited.get("score", {}).items():
            if name in scores:
                # New classes' rows have no earlier score to average with.
                scores[name].lerp_(self.grown(name, old, scores[name].clone()), 0.5)
        return {**super().summary(), "score": scores}

    def importance(self, name: str) -> Tensor:
        return super().importance(name) + maths.unit_range(self.inherited["score"][name])
