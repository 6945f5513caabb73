"""The base class of the segmentation and detection tasks."""

import copy
from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from mmengine.dist import get_world_size
from mmengine.registry import DATASETS

from mmcil.engine.config.loading import leaf_datasets
from mmcil.engine.config.pipelines import first_pipeline, unlabelled_pipeline
from mmcil.engine.config.resolve import SMOKE_BATCH, SMOKE_ITERATIONS
from mmcil.engine.config.stock import as_list
from mmcil.engine.family.base import find_family
from mmcil.engine.task.base import Images, Settings, StageContext, Task
from mmcil.engine.task.catalog import Catalog
from mmcil.engine.task.step_images import StepImages
from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.scenario import ClassList, Step


def _summary(catalog: Catalog, images: Any, facts: Settings) -> Images:
    names = [catalog.names[image] for image in images]
    checksums = [catalog.checksums[image] for image in images]
    # Further maps that a wrapper reads, such as pseudo-masks, shape the result too.
    content = [names, checksums, *as_list(facts.pop("maps", None))]
    return Images(len(names), digest(sorted(names)), digest(content), facts)


def metric_groups(step: Step) -> Settings:
    """Return the channels of the ``old`` and ``new`` means."""
    return {"old": step.channels(step.old), "new": step.channels(step.new)}


def network_of(settings: Settings) -> Settings:
    """Return an evaluation's model config, from inside any test-time wrapper."""
    return settings["model"].get("module", settings["model"])


class CatalogTask(Task):
    """A task whose data sets are stock ones inside a :class:`StepImages` wrapper."""

    wrapper: ClassVar[type[StepImages]]
    tta_model: ClassVar[Settings]

    def __init__(self) -> None:
        self._catalogs: dict[str, Catalog] = {}
        self._summaries: dict[str, tuple[Images, Images]] = {}

    def catalog(self, dataset: Settings) -> Any:
        """Return the catalog of a stock data set config, which is read once."""
        key = repr(dataset)
        if key not in self._catalogs:
            self._catalogs[key] = self.wrapper.open_catalog(dataset)
        return self._catalogs[key]

    def classes(self, settings: Settings) -> ClassList:
        return self.catalog(settings["val_dataloader"]["dataset"]).classes

    def wrap_datasets(self, settings: Settings, context: StageContext) -> None:
        """Put the training and validation data sets inside the task's wrapper."""
        train, val = settings["train_dataloader"], settings["val_dataloader"]
        if "test_pipeline" not in settings and (scoring := first_pipeline(val)):
            settings["test_pipeline"] = unlabelled_pipeline(scoring)
        shared = dict(type=self.wrapper.__name__, step=asdict(context.step))
        selection = asdict(context.selection)
        scored: Settings = dict(dataset=val["dataset"], split="val")
        if context.scenario.holdout:
            held_out = copy.deepcopy(train["dataset"])
            scored = dict(dataset=held_out, split="held_out", selection=selection)
            for dataset in leaf_datasets(held_out):
                dataset["pipeline"] = leaf_datasets(val["dataset"])[0].get("pipeline")
        val["dataset"] = {**shared, **scored}
        trained = dict(dataset=train["dataset"], split="train", selection=selection)
        train["dataset"] = {**shared, **trained}
        if context.smoke:
            images = SMOKE_ITERATIONS * train["batch_size"] * get_world_size()
            train["dataset"]["limit"] = context.step.shots or images
            val["dataset"]["limit"] = SMOKE_BATCH

    def images(self, dataset: Settings) -> tuple[Images, Images]:
        key = repr(dataset)
        if key not in self._summaries:
            catalog = self.catalog(dataset["dataset"])
            step = dataset["step"]
            named = dict(zip(step["outputs"], step["names"], strict=True))
            if any(catalog.classes.names.get(c) != named[c] for c in step["added"]):
                raise InputError(
                    "The training and validation data sets list different classes. "
                    "Give both the same metainfo.classes."
                )
            chosen = DATASETS.build({**dataset, "dataset": catalog})
            everything = range(len(catalog.names))
            own = _summary(catalog, chosen.images, chosen.facts())
            self._summaries[key] = own, _summary(catalog, everything, {})
        return self._summaries[key]

    def protocol(self, settings: Settings) -> Settings:
        model = network_of(settings)
        pipeline = leaf_datasets(settings["test_dataloader"]["dataset"]["dataset"])[0]["pipeline"]
        backbone = " ".join(str(model["backbone"].get(key, "")) for key in ("type", "depth"))
        transforms = [t for t in pipeline if not t["type"].startswith(("Load", "Pack"))]
        return {
            **find_family(model, settings["default_scope"]).describe(model),
            "backbone": backbone.strip(),
            "evaluation_pipeline": transforms,
            "precision": model["speed"]["precision"],
            "inference": model.get("test_cfg"),
            "tta": model is not settings["model"],
        }

    @abstractmethod
    def show_predictions(self, settings: Settings, folder: Path) -> None:
        """Make an evaluation save a picture per image."""

    def prepare_evaluation(self, settings: Settings, tta: bool, show_dir: Path | None) -> None:
        if show_dir is not None:
            self.show_predictions(settings, show_dir)
        if tta:
            if "tta_pipeline" not in settings:
                raise InputError("--tta needs a tta_pipeline in the config. Add one.")
            for dataset in leaf_datasets(settings["test_dataloader"]["dataset"]["dataset"]):
                dataset["pipeline"] = settings["tta_pipeline"]
            wrapper = settings.get("tta_model") or self.tta_model
            settings["model"] = {**wrapper, "module": settings["model"]}
