"""Detection and instance segmentation as the engine sees them."""

from pathlib import Path
from typing import ClassVar

from mmcil.det.data.stand_in import write_stand_in
from mmcil.det.data.step_dataset import StepObjectsDataset
from mmcil.det.families.rcnn.maskrcnn_benchmark import from_authors
from mmcil.engine.config.loading import leaf_datasets
from mmcil.engine.config.stock import as_list, nested_dicts
from mmcil.engine.family.base import find_family
from mmcil.engine.task.base import TASKS, Settings, StageContext
from mmcil.engine.task.catalog_task import CatalogTask, metric_groups
from mmcil.errors import InputError, check_choice

OWN_METRIC = "IncrementalAPMetric"
METRIC_NAMES = {
    ("voc", False): "Box AP at IoU 0.5",
    ("voc", True): "Mask AP over IoU 0.5 to 0.9",
    ("coco", False): "COCO box AP",
    ("coco", True): "COCO mask AP",
}


def _stock_metric(metric: Settings) -> Settings:
    """Drop ``ann_file``, whose class order differs, so ``CocoMetric`` uses the step's objects."""
    return {"prefix": "stock", **{key: value for key, value in metric.items() if key != "ann_file"}}


class DetectionTask(CatalogTask):
    """Runs steps on mmdet's detectors, and on VOC and COCO annotations."""

    wrapper = StepObjectsDataset
    tta_model: ClassVar[Settings] = dict(
        type="DetTTAModel", tta_cfg=dict(nms=dict(type="nms", iou_threshold=0.5), max_per_img=100)
    )

    def specialise(self, settings: Settings, context: StageContext) -> None:
        check_choice("scenario.kind", context.scenario.kind, ("incremental", "extension"))
        check_choice("scenario.labels", context.scenario.labels, ("masks",))
        if context.step.background is not None:
            raise InputError(
                "A detector has its own background, so the scenario cannot name one. "
                "Set scenario.background=None."
            )
        family = find_family(settings["model"], "mmdet")
        family.prepare_step(settings, context)
        with_masks = family.labels_needed(settings["model"]) == "object_masks"
        for dataset in leaf_datasets(settings["train_dataloader"]["dataset"]):
            for transform in nested_dicts(dataset.get("pipeline")):
                if transform.get("type") == "LoadAnnotations":
                    # As polygons, stock ignores every object with a run-length mask.
                    transform.update(with_mask=with_masks, poly2mask=True)
        style = self.catalog(settings["val_dataloader"]["dataset"]).style
        self.wrap_datasets(settings, context)
        for loader in ("train_dataloader", "val_dataloader"):
            settings[loader]["dataset"]["with_masks"] = with_masks
        metrics = as_list(settings.get("val_evaluator"))
        own: Settings = next((metric for metric in metrics if metric.get("type") == OWN_METRIC), {})
        derived = dict(type=OWN_METRIC, masks=with_masks, **metric_groups(context.step))
        check_choice("val_evaluator.style", own.get("style", style), ("voc", "coco"))
        settings["val_evaluator"] = [
            {"style": style, **own, **derived},
            *(_stock_metric(metric) for metric in metrics if metric is not own),
        ]

    def stand_in(self, dataset: Settings, folder: Path) -> Settings:
        return write_stand_in(leaf_datasets(dataset)[0], folder)

    def translate(self, saved: Settings, source: str) -> tuple[Settings, int] | None:
        return from_authors(saved, source) if "model" in saved else None

    def protocol(self, settings: Settings) -> Settings:
        metric = settings["test_evaluator"][0]
        name = METRIC_NAMES[metric["style"], metric["masks"]]
        return {"metric": name, **super().protocol(settings)}

    def show_predictions(self, settings: Settings, folder: Path) -> None:
        settings["default_hooks"]["visualization"] = dict(
            type="DetVisualizationHook", draw=True, test_out_dir=str(folder.resolve())
        )


TASKS["mmdet"] = DetectionTask
