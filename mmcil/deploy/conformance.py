"""Checks that a model's family keeps the promises on which mmcil relies."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, ConfigDict
from mmengine.hooks import Hook
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import HOOKS, MODELS

from mmcil.compat import read_checkpoint
from mmcil.deploy.export import export
from mmcil.deploy.loading import open_folder
from mmcil.deploy.pretrained import WEIGHTS_FILE, PretrainedModel
from mmcil.engine.config.from_stock import with_registered_names
from mmcil.engine.config.loading import read_config
from mmcil.engine.config.resolve import open_task
from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.family.base import find_family
from mmcil.engine.family.growth import load_grown
from mmcil.engine.family.stock_losses import StockLossModel
from mmcil.engine.run.driver import train
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Settings
from mmcil.engine.training.checkpoints import unwrapped
from mmcil.errors import MMCILError

RUNS = {"mmseg": "mib/shapes", "mmdet": "mma/shapes"}
SILENT_BIAS = -1e4
FULL_PRECISION = Speed(precision="fp32", compile_network=False, compile_losses=False)


class NonConforming(MMCILError):
    """A family breaks one of its promises."""


@HOOKS.register_module()
class GradientCheckHook(Hook):
    """Fails if a tensor that trains has no gradient, for which several processes would wait."""

    def before_train(self, runner: Any) -> None:
        def check(*_: Any) -> None:
            for name, weight in unwrapped(runner.model).named_parameters():
                if weight.requires_grad and weight.grad is None:
                    raise NonConforming(f"{name} gets no gradient.")

        runner.optim_wrapper.optimizer.register_step_pre_hook(check)


def _run_config(stock: Settings) -> Config:
    model, scope = stock["model"], stock["default_scope"]
    cfg = read_config(RUNS[scope])
    family = find_family(model, scope)
    if issubclass(family.model_class, StockLossModel):
        cfg.method = dict(name="pseudo_labels", labeller=dict(type="TeacherLabeller"))
    elif family.labels_needed(model) == "boxes":
        cfg.method.losses.masks = None
    for part in nested_dicts(model):
        if "score_thr" in part:  # An untrained detector must find something to compare.
            part["score_thr"] = 0.0
    if (model.get("data_preprocessor") or {}).pop("size", None):
        model["data_preprocessor"]["size_divisor"] = 1
    cfg.model, cfg.speed = model, dict(precision="fp32")
    cfg.optim_wrapper.optimizer.lr = cfg.later_steps.optim_wrapper.optimizer.lr = 1e-4
    cfg.custom_hooks = [dict(type=GradientCheckHook.__name__)]
    cfg.custom_imports.imports += (stock.get("custom_imports") or {}).get("imports", [])
    return cfg


@torch.no_grad()
def _predictions(network: Any, packed: Settings, classes: int) -> list[torch.Tensor]:
    (sample,) = network.eval().test_step({key: [copy.deepcopy(x)] for key, x in packed.items()})
    if "seg_logits" in sample:
        return [sample.seg_logits.data[:classes]]
    found = sample.pred_instances[sample.pred_instances.labels < classes]
    return [found.bboxes, found.scores, found.labels]


def _compare(first: Any, second: Any, model: PretrainedModel, image: str, promise: str) -> None:
    packed = model.loader()(image)
    ours, theirs = (_predictions(x, packed, len(model.classes)) for x in (first, second))
    if not ours[0].numel():
        raise NonConforming(f"The model predicts nothing, so this cannot be checked: {promise}")
    for one, other in zip(ours, theirs, strict=True):
        if one.shape != other.shape or not torch.allclose(one, other, rtol=1e-3, atol=1e-3):
            raise NonConforming(f"This does not hold: {promise}")


@torch.no_grad()
def _grown(old: PretrainedModel, classes: int) -> Any:
    """Grow a model, and silence the new classes, so that they take no score from the old ones."""
    network = revert_sync_batchnorm(
        old.family.build(old.model, classes, speed=vars(FULL_PRECISION))
    )
    load_grown(network, old.weights)
    for key, tensor in network.state_dict().items():
        if key in network.class_axes and key.endswith("bias"):
            network.class_axes[key].by_class(tensor)[len(old.classes) :] = SILENT_BIAS
    return network


def check_family(config: str | Path | Config) -> str:
    """Run the conformance test on a config's ``model``, and return its family's name.

    Two short steps train on generated shapes, from random weights. The test passes if every
    trainable tensor gets a gradient, growth leaves the old classes' predictions as they were,
    and the export loads strictly in the stock class and predicts the same.

    Raises:
        InputError: If mmcil refuses the model.
        NonConforming: If one of those checks fails.
    """
    stock = with_registered_names(read_config(config))
    open_task(stock)
    cfg = _run_config(stock)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch)
        train(cfg, run, smoke=True)
        old, new = open_folder(run / "step_0"), open_folder(run / "step_1")
        catalog = open_task(stock).catalog(cfg.val_dataloader.dataset.to_dict())  # type: ignore
        image = catalog.samples[0][0]["img_path"]
        promise = "growth leaves the old classes' predictions as they were."
        _compare(old.network(FULL_PRECISION), _grown(old, len(new.classes)), old, image, promise)
        exported = export(run, run / "export")
        network = MODELS.build(ConfigDict(read_config(exported / CONFIG_FILE).model))
        network = revert_sync_batchnorm(network)
        network.load_state_dict(read_checkpoint(exported / WEIGHTS_FILE)["state_dict"])
        promise = "the stock class predicts what mmcil's does."
        _compare(new.network(FULL_PRECISION), network, new, image, promise)
    return type(new.family).__name__
