"""An optimiser wrapper for which one iteration is one update, and a mix of SGD and Adam."""

from typing import Any

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS, OPTIMIZERS
from torch import Tensor, nn

from mmcil.compat.old_torch import grad_scaler


@OPTIM_WRAPPERS.register_module()
class StepOptimWrapper(OptimWrapper):
    """``OptimWrapper`` with optional loss scaling; stock ``AmpOptimWrapper`` refuses the CPU.

    The training loops split each batch into ``accumulative_counts`` passes, so schedules count
    updates, however many passes an update takes.

    Args:
        loss_scaling: Scale the loss dynamically, as fp16 needs.
        **kwargs: Arguments of ``OptimWrapper``.

    Attributes:
        weight: This process's share of the batch over the mean share. It multiplies the loss, so
            that the processes' mean gradient is that of the whole batch.
    """

    weight = 1.0

    def __init__(self, loss_scaling: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        device = self.optimizer.param_groups[0]["params"][0].device.type
        self.loss_scaler = grad_scaler(device) if loss_scaling else None

    @property
    def passes(self) -> int:
        """Forward and backward passes per update."""
        return self._accumulative_counts

    def initialize_count_status(self, model: nn.Module, init_counts: int, max_counts: int) -> None:
        super().initialize_count_status(model, init_counts * self.passes, max_counts * self.passes)

    def scale_loss(self, loss: Tensor) -> Tensor:
        return super().scale_loss(loss) * self.weight

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.loss_scaler.scale(loss) if self.loss_scaler else loss, **kwargs)

    def _start_momentum(self) -> None:
        """Fused SGD would leave its momentum uninitialised if the first update overflowed."""
        for group in self.optimizer.param_groups:
            if group.get("fused") and group.get("momentum"):
                for weight in group["params"]:
                    if weight.grad is not None and not self.optimizer.state[weight]:
                        self.optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)

    def step(self, **kwargs: Any) -> None:
        if self.loss_scaler is None:
            super().step(**kwargs)
            return
        # Always unscale first: importance hooks read the gradients, and fused optimisers would
        # otherwise unscale them only inside their own kernel.
        self.loss_scaler.unscale_(self.optimizer)
        if self.clip_grad_kwargs:
            self._clip_grad()
        self._start_momentum()
        self.loss_scaler.step(self.optimizer, **kwargs)
        self.loss_scaler.update()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self.loss_scaler is not None:
            state["loss_scaler"] = self.loss_scaler.state_dict()
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        scaler_state = state_dict.pop("loss_scaler", None)
        if self.loss_scaler is not None and scaler_state:
            self.loss_scaler.load_state_dict(scaler_state)
        super().load_state_dict(state_dict)


@OPTIMIZERS.register_module()
class SGDWithAdam(torch.optim.Optimizer):
    """SGD, but Adam for the groups that ``paramwise_cfg.custom_keys`` marks with ``adam=True``.

    Args:
        params: Parameters or their groups.
        **kwargs: Arguments of ``SGD``.
    """

    def __init__(self, params: Any, **kwargs: Any) -> None:
        placeholder = [torch.zeros(1)]
        self._rules = torch.optim.SGD(placeholder, **kwargs), torch.optim.Adam(placeholder)
        sgd, adam = (rule.defaults for rule in self._rules)
        super().__init__(params, {**adam, **sgd, "adam": False})

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for is_adam, rule in enumerate(self._rules):
            rule.param_groups = [group for group in self.param_groups if group["adam"] == is_adam]
            rule.state = self.state
            rule.step()
