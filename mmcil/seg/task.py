"""Semantic segmentation as the engine sees it."""

import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine.dist import get_world_size
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmcil.engine.config import leaf_datasets
from mmcil.engine.resolve import SMOKE_BATCH, SMOKE_ITERATIONS
from mmcil.engine.stock import as_list
from mmcil.engine.task import TASKS, Images, Settings, StageContext, Task
from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.scenario import ClassList
from mmcil.seg.data.catalog import Catalog
from mmcil.seg.data.stand_in import write_stand_in
from mmcil.seg.data.step_dataset import StepDataset
from mmcil.seg.model_config import specialise_model, transition_hook


def _summary(catalog: Catalog, images: Any) -> Images:
    names = [catalog.names[image] for image in images]
    checksums = [catalog.entries[image].checksum for image in images]
    return Images(len(names), digest(sorted(names)), digest([names, checksums]))


def _wrap_datasets(settings: Settings, context: StageContext) -> None:
    train, val = settings["train_dataloader"], settings["val_dataloader"]
    shared = dict(type="StepDataset", step=asdict(context.step))
    selection = asdict(context.selection)
    scored: Settings = dict(dataset=val["dataset"], split="val")
    if context.scenario.holdout:
        scored = dict(
            dataset=copy.deepcopy(train["dataset"]), split="held_out", selection=selection
        )
        for dataset in leaf_datasets(scored["dataset"]):
            dataset["pipeline"] = leaf_datasets(val["dataset"])[0].get("pipeline")
    val["dataset"] = {**shared, **scored}
    train["dataset"] = dict(
        shared,
        dataset=train["dataset"],
        split="train",
        selection=selection,
        void=context.scenario.void,
    )
    if context.smoke:
        train["dataset"]["limit"] = SMOKE_ITERATIONS * train["batch_size"] * get_world_size()
        val["dataset"]["limit"] = SMOKE_BATCH


class SegmentationTask(Task):
    """Runs steps on mmseg's encoder-decoders and data sets."""

    def __init__(self) -> None:
        self._catalogs: dict[str, Catalog] = {}
        self._summaries: dict[str, tuple[Images, Images]] = {}

    def _catalog(self, dataset: Settings) -> Catalog:
        key = repr(dataset)
        if key not in self._catalogs:
            self._catalogs[key] = Catalog(dataset)
        return self._catalogs[key]

    def classes(self, settings: Settings) -> ClassList:
        return self._catalog(settings["val_dataloader"]["dataset"]).classes

    def specialise(self, settings: Settings, context: StageContext) -> None:
        step, model = context.step, settings["model"]
        specialise_model(model, context)
        if context.start_from is not None:
            settings["custom_hooks"].insert(0, transition_hook(context))
        _wrap_datasets(settings, context)
        if (model.get("data_preprocessor") or {}).get("type") == "BatchPreProcessor":
            settings["train_dataloader"].setdefault("collate_fn", dict(type="collate_bytes"))
        own_metric = dict(
            type="IncrementalIoUMetric",
            old=[step.outputs.index(class_id) for class_id in step.old],
            new=[step.outputs.index(class_id) for class_id in step.new],
        )
        # A prefix keeps a stock metric's mIoU apart from ours, which may leave out background.
        stock_metrics = [{"prefix": "stock", **m} for m in as_list(settings.get("val_evaluator"))]
        settings["val_evaluator"] = [own_metric, *stock_metrics]

    def images(self, dataset: Settings) -> tuple[Images, Images]:
        key = repr(dataset)
        if key not in self._summaries:
            catalog = self._catalog(dataset["dataset"])
            step = dataset["step"]
            named = dict(zip(step["outputs"], step["names"], strict=True))
            if any(catalog.classes.names.get(c) != named[c] for c in step["added"]):
                raise InputError(
                    "The training and validation data sets list different classes. "
                    "Give both the same metainfo.classes."
                )
            arguments = {name: value for name, value in dataset.items() if name != "type"}
            chosen = StepDataset(**{**arguments, "dataset": catalog}).images
            everything = range(len(catalog.names))
            self._summaries[key] = _summary(catalog, chosen), _summary(catalog, everything)
        return self._summaries[key]

    def stand_in(self, dataset: Settings, folder: Path) -> Settings:
        return write_stand_in(leaf_datasets(dataset)[0], folder)

    def check_model(self, model: Any, norm_batch: int) -> None:
        for module in model.train().modules():
            pools = isinstance(next(module.children(), None), nn.AdaptiveAvgPool2d)
            norms = [m for m in module.modules() if isinstance(m, _BatchNorm)] if pools else []
            if norm_batch < 2 and any(norm.training for norm in norms):
                raise InputError(
                    "The head normalises a pooled 1x1 map, which needs two images per pass. Raise "
                    "train_dataloader.batch_size, or lower optim_wrapper.accumulative_counts "
                    "or the number of processes."
                )

    def protocol(self, settings: Settings) -> Settings:
        model = settings["model"].get("module", settings["model"])
        pipeline = leaf_datasets(settings["test_dataloader"]["dataset"]["dataset"])[0]["pipeline"]
        return {
            "backbone": " ".join(
                str(model["backbone"].get(k, "")) for k in ("type", "depth")
            ).strip(),
            "head": model["decode_head"]["type"],
            "evaluation_pipeline": [
                t for t in pipeline if not t["type"].startswith(("Load", "Pack"))
            ],
            "precision": model["speed"]["precision"],
            "inference": model["test_cfg"],
            "tta": model is not settings["model"],
        }

    def prepare_evaluation(self, settings: Settings, tta: bool, show_dir: Path | None) -> None:
        settings["model"]["keep_logits"] = tta
        if show_dir is not None:
            settings["custom_hooks"].append(
                dict(type="PredictionPictureHook", folder=str(show_dir))
            )
        if tta:
            if "tta_pipeline" not in settings:
                raise InputError("--tta needs a tta_pipeline in the config. Add one.")
            for dataset in leaf_datasets(settings["test_dataloader"]["dataset"]["dataset"]):
                dataset["pipeline"] = settings["tta_pipeline"]
            wrapper = settings.get("tta_model") or dict(type="SegTTAModel")
            settings["model"] = {**wrapper, "module": settings["model"]}


TASKS["mmseg"] = SegmentationTask
