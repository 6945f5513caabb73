"""Semantic segmentation as the engine sees it."""

from pathlib import Path
from typing import ClassVar

from mmcil.engine.config.loading import leaf_datasets
from mmcil.engine.config.stock import as_list
from mmcil.engine.family.base import find_family
from mmcil.engine.task.base import TASKS, Settings, StageContext
from mmcil.engine.task.catalog_task import CatalogTask, metric_groups
from mmcil.seg.data.stand_in import write_stand_in
from mmcil.seg.data.step_dataset import StepDataset
from mmcil.seg.networks.inplace_abn import from_authors
from mmcil.seg.weak_config import check_needs, use_weak_labels


class SegmentationTask(CatalogTask):
    """Runs steps on mmseg's encoder-decoders and data sets."""

    wrapper = StepDataset
    tta_model: ClassVar[Settings] = dict(type="SegTTAModel")

    def specialise(self, settings: Settings, context: StageContext) -> None:
        model, train = settings["model"], settings["train_dataloader"]
        find_family(model, "mmseg").prepare_step(settings, context)
        self.wrap_datasets(settings, context)
        train["dataset"]["void"] = context.scenario.void
        check_needs(context)
        if context.step.labels != "masks":
            use_weak_labels(train["dataset"], context)
        if context.step.shots:
            train["dataset"]["type"] = "ShotsDataset"
        if (model.get("data_preprocessor") or {}).get("type") == "BatchPreProcessor":
            train.setdefault("collate_fn", dict(type="collate_bytes"))
        own_metric = dict(type="IncrementalIoUMetric", **metric_groups(context.step))
        own_metric["harmonic"] = context.scenario.reports_harmonic_mean
        # A prefix keeps a stock metric's mIoU apart from ours, which may leave out background.
        stock_metrics = [{"prefix": "stock", **m} for m in as_list(settings.get("val_evaluator"))]
        settings["val_evaluator"] = [own_metric, *stock_metrics]

    def stand_in(self, dataset: Settings, folder: Path) -> Settings:
        return write_stand_in(leaf_datasets(dataset)[0], folder)

    def translate(self, saved: Settings, source: str) -> tuple[Settings, list[int]] | None:
        return from_authors(saved, source) if "model_state" in saved else None

    def protocol(self, settings: Settings) -> Settings:
        return {"metric": "mIoU", **super().protocol(settings)}

    def show_predictions(self, settings: Settings, folder: Path) -> None:
        settings["custom_hooks"].append(dict(type="PredictionPictureHook", folder=str(folder)))

    def prepare_evaluation(self, settings: Settings, tta: bool, show_dir: Path | None) -> None:
        settings["model"]["keep_logits"] = tta
        super().prepare_evaluation(settings, tta, show_dir)


TASKS["mmseg"] = SegmentationTask
