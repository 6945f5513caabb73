"""A trained network in stock form, with what is needed to run it and to train it further."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from PIL import Image
from torch import Tensor

from mmcil import __version__
from mmcil.engine.config.loading import config_bytes
from mmcil.engine.config.stock import nested_dicts
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.speed.inference import optimise_for_inference
from mmcil.engine.speed.options import Speed, keep_freed_memory
from mmcil.engine.task.base import Settings, task_package
from mmcil.engine.training.carried import CARRIED_FILE, fingerprint
from mmcil.engine.training.checkpoints import CARRIED, check_fit, checkpoint_bytes, plain_data
from mmcil.errors import blame
from mmcil.files import FORMAT
from mmcil.output import Output

WEIGHTS_FILE = "model.pth"
MOST_PIXELS = 2048 * 2048
"""Larger images are segmented in tiles, or have their object masks resized one at a time."""
PROBE_SIDE = 128
SMOKE_NOTE = "Note: this model comes from a smoke run, so its predictions mean nothing."


@dataclass
class PretrainedModel(ABC):
    """A model as ``extend``, ``predict`` and ``export`` take it. Each toolbox has a subclass.

    Attributes:
        family: The model's :class:`~mmcil.engine.family.base.Family`.
        source: The checkpoint that it was read from.
        model: The model's config. It names mmcil's parts only where no stock part will do.
        imports: The modules that its config named.
        batch_size: The training batch size per process.
        carried: What a method keeps for later steps, besides the weights.
        smoke: Whether it comes from a smoke run.
        notes: Messages on how further training will depart from the model's config.
    """

    family: Any
    source: Path
    model: Settings
    weights: dict[str, Tensor]
    classes: list[str]
    palette: list[list[int]]
    train_pipeline: list[Settings]
    test_pipeline: list[Settings]
    imports: list[str]
    batch_size: int
    carried: Settings
    smoke: bool
    notes: list[str]

    @property
    def scope(self) -> str:
        """The toolbox: ``mmseg`` or ``mmdet``."""
        return self.family.scope

    def label_need(self) -> str:
        """Return what a folder must hold: ``masks``, ``boxes`` or ``object_masks``."""
        return self.family.labels_needed(self.model)

    @abstractmethod
    def run(self, network: Any, packed: Settings, threshold: float) -> Any:
        """Return the prediction for one packed image."""

    @abstractmethod
    def picture(self, photo: Image.Image, prediction: Any) -> Image.Image:
        """Return an overlay with a legend."""

    @abstractmethod
    def save(self, prediction: Any, name: str, output: Output) -> Any:
        """Write a prediction if it has a file of its own, and return what :meth:`finish` needs."""

    @abstractmethod
    def finish(self, saved: dict[str, Any], output: Output) -> None:
        """Write what covers all images, given :meth:`save`'s results by image name."""

    @abstractmethod
    def stock_dataset(self) -> Settings:
        """Return the type and paths of a stock data set, for an export's loaders."""

    def background(self) -> str | None:
        """Return the name of the class that stands for everything else, if it comes first."""
        return None

    def metainfo(self) -> Settings:
        """Return the classes as OpenMMLab's data sets and checkpoints hold them."""
        return {"classes": tuple(self.classes), "palette": [*map(tuple, self.palette)]}

    def fingerprint(self) -> str:
        """Return a checksum of the weights."""
        return fingerprint(self.weights)

    def own_parts(self) -> dict[str, str]:
        """Return the module of each part that needs mmcil, by the part's type."""
        with MODELS.switch_scope_and_registry(self.scope) as registry:
            types = [part["type"] for part in nested_dicts(self.model) if "type" in part]
            modules = {name: getattr(registry.get(name), "__module__", "") for name in types}
        return {name: module for name, module in modules.items() if module.startswith("mmcil.")}

    def needed_imports(self) -> list[str]:
        """Return the user's own modules, and those of mmcil's that the model cannot do without."""
        modules, package = self.own_parts().values(), task_package({"default_scope": self.scope})
        needed = [
            name
            for name in self.imports
            if not name.startswith("mmcil.") or any(m.startswith(name) for m in modules)
        ]
        return list(dict.fromkeys([package] * bool(modules) + needed))

    def stock_config(self) -> Settings:
        """Return a config for the toolbox's own inference functions."""
        dataset = dict(self.stock_dataset(), metainfo=self.metainfo())
        imports = self.needed_imports()
        return {
            "default_scope": self.scope,
            **({"custom_imports": {"imports": imports}} if imports else {}),
            "model": self.model,
            "test_pipeline": self.test_pipeline,
            "test_dataloader": dict(dataset=dict(dataset, pipeline=self.test_pipeline)),
            "train_dataloader": dict(
                batch_size=self.batch_size, dataset=dict(dataset, pipeline=self.train_pipeline)
            ),
        }

    def write(self, output: Output, stale: Sequence[str] = ()) -> None:
        """Write ``config.py`` and ``model.pth``, and delete an earlier model's other files."""
        meta = dict(format=FORMAT, mmcil_version=__version__, dataset_meta=self.metainfo())
        weights = copy.copy(self.weights)
        weights.update({key: tensor.contiguous() for key, tensor in weights.items()})
        checkpoint = {"meta": dict(meta, exported=True, smoke=self.smoke), "state_dict": weights}
        files: dict[str, bytes | memoryview] = {
            WEIGHTS_FILE: checkpoint_bytes(plain_data(checkpoint)),
            CONFIG_FILE: config_bytes(self.stock_config()),
        }
        if self.carried:
            state = {"meta": meta, "weights": self.fingerprint(), CARRIED: self.carried}
            files[CARRIED_FILE] = checkpoint_bytes(plain_data(state))
        output.replace(files, [*stale, CARRIED_FILE])

    def network(self, speed: Speed) -> Any:
        """Build and load the network, on the CPU and in evaluation mode."""
        with blame(f"the model of {self.source}"):
            network = revert_sync_batchnorm(self.family.build(self.model, speed=vars(speed)))
        check_fit(network, self.weights, str(self.source), "Give the config that trained it.")
        network.load_state_dict(self.weights)
        return network.requires_grad_(False).eval()

    def fast_network(self, precision: str = "auto") -> Any:
        """Return the network on the best device, with the speed keys applied."""
        speed = Speed.from_config(dict(precision=precision, compile_network=False)).chosen()
        keep_freed_memory()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        image = torch.randn(1, 3, PROBE_SIDE, PROBE_SIDE, generator=torch.Generator()).to(device)
        network = self.network(speed).to(device)
        network.keep_logits = False
        return optimise_for_inference(network, speed, image)

    def loader(self) -> Callable[..., Settings]:
        """Return a function that reads an image, or its mirror image, through the test pipeline."""
        with blame(f"the test pipeline of {self.source}"):
            read, *others = Compose(copy.deepcopy(self.test_pipeline)).transforms
        rest = Compose(others)

        def load(path: str, mirrored: bool = False) -> Settings:
            results = read({"img_path": path, "img_id": 0})
            if mirrored:
                results["img"] = results["img"][:, ::-1].copy()
            return rest(results)

        return load
