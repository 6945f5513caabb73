"""Trains any stock model with its own losses, on labels that a teacher may have completed."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

from mmengine.registry import MODELS
from torch import Tensor, nn

from mmcil.engine.config.method import part_class
from mmcil.engine.family.step_model import StepModel
from mmcil.engine.task.base import Settings


@cache
def _combined(mixin: Any, stock: Any) -> Any:
    return type(f"Incremental{stock.__name__}", (mixin, stock), {})


def _in_float32(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float().contiguous()
    return type(value)(map(_in_float32, value))


class StockLossModel(StepModel):
    """Builds a subclass of any stock model. Only its backbone and neck run in mixed precision.

    Args:
        stock_type: The stock model's registered name.
        **kwargs: Arguments of :class:`StepModel` and of the stock model.
    """

    def __new__(cls, stock_type: str | None = None, **kwargs: Any) -> Any:
        if stock_type is not None:  # It is None when an instance is copied.
            cls = _combined(cast(Any, cls), part_class({"type": stock_type}, MODELS, "model"))
        return super().__new__(cls)

    def __init__(self, stock_type: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network_config["type"] = stock_type

    @classmethod
    def wrapping(cls, stock_type: Any) -> Settings:
        return dict(type=cls.__name__, stock_type=stock_type)

    def mixed_precision_parts(self) -> list[nn.Module]:
        return [part for name, part in self.named_children() if name in ("backbone", "neck")]

    def probe(self, image: Tensor) -> Sequence[Tensor]:
        features = super().extract_feat(image)
        return [level for level in features if isinstance(level, Tensor)]

    def extract_feat(self, images: Tensor) -> Any:
        """Run the stock backbone and neck, and return their outputs in float32."""
        with self.speed.autocast(images.device):
            return _in_float32(super().extract_feat(self.in_memory_layout(images)))
