"""Detection and instance segmentation as the engine sees them."""

from pathlib import Path
from typing import Any, ClassVar

from mmcil.det.data.stand_in import write_stand_in
from mmcil.det.data.step_dataset import StepObjectsDataset
from mmcil.det.maskrcnn_benchmark import from_authors
from mmcil.det.model_config import specialise_model
from mmcil.engine.catalog_task import CatalogTask, metric_groups, network_of
from mmcil.engine.config import leaf_datasets
from mmcil.engine.stock import as_list, nested_dicts
from mmcil.engine.task import TASKS, Settings, StageContext
from mmcil.errors import InputError, check_choice

OWN_METRIC = "IncrementalAPMetric"
METRIC_NAMES = {
    ("voc", False): "Box AP at IoU 0.5",
    ("voc", True): "Mask AP over IoU 0.5 to 0.9",
    ("coco", False): "COCO box AP",
    ("coco", True): "COCO mask AP",
}


def _stock_metric(metric: Settings) -> Settings:
    """Without a file, whose class order is another, ``CocoMetric`` takes the step's objects."""
    return {"prefix": "stock", **{key: value for key, value in metric.items() if key != "ann_file"}}


class DetectionTask(CatalogTask):
    """Runs steps on mmdet's Faster and Mask R-CNN, and on VOC and COCO annotations."""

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
        specialise_model(settings["model"], context)
        with_masks = bool(settings["model"]["roi_head"].get("mask_head"))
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

    def check_model(self, model: Any, norm_batch: int) -> None:
        """Any batch will do: a supported detector normalises no pooled map."""

    def translate(self, saved: Settings, source: str) -> tuple[Settings, int] | None:
        return from_authors(saved, source) if "model" in saved else None

    def protocol(self, settings: Settings) -> Settings:
        metric, model = settings["test_evaluator"][0], network_of(settings)
        return {
            "metric": METRIC_NAMES[metric["style"], metric["masks"]],
            "neck": (model.get("neck") or {}).get("type"),
            "head": model["roi_head"]["bbox_head"]["type"],
            **super().protocol(settings),
        }

    def show_predictions(self, settings: Settings, folder: Path) -> None:
        settings["default_hooks"]["visualization"] = dict(
            type="DetVisualizationHook", draw=True, test_out_dir=str(folder.resolve())
        )


TASKS["mmdet"] = DetectionTask
