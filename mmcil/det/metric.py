"""Average precision of boxes or masks, over the old classes, the new ones and all."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmdet.structures.mask import encode_mask_results
from mmengine.dist import all_gather_object
from mmengine.evaluator import BaseMetric

from mmcil.data.formats.run_lengths import encoded_mask
from mmcil.det.average_precision import Objects, Pairs, coco_scores, voc_scores
from mmcil.report.means import Score, group_means

# The authors' release stops at 0.9, where COCO goes on to 0.95.
MASK_THRESHOLDS = [percent / 100 for percent in range(50, 95, 5)]


def _truth(sample: Mapping[str, Any], masks: bool) -> Objects:
    objects = sample["instances"]
    return Objects(
        boxes=np.array([found["bbox"] for found in objects]).reshape(-1, 4),
        labels=np.array([found["bbox_label"] for found in objects], int),
        masks=[encoded_mask(found["mask"], *sample["ori_shape"]) for found in objects if masks],
        ignored=np.array([found["ignore_flag"] for found in objects], bool),
    )


def _prediction(sample: Mapping[str, Any], masks: bool) -> Objects:
    found = {key: value.cpu().numpy() for key, value in sample["pred_instances"].items()}
    encoded = encode_mask_results(found["masks"]) if masks else []
    return Objects(found["bboxes"], found["labels"], encoded, scores=found["scores"])


@METRICS.register_module()
class IncrementalAPMetric(BaseMetric):
    """Mean AP as ``old``, ``new``, their mean ``avg``, and ``all`` (also as ``mAP``).

    With masks, box AP is reported too, as ``box/all`` and so on, and VOC-style mask AP has
    COCO's beside it as ``coco/all``. After :meth:`evaluate`, ``details`` holds ``per_class``.

    Args:
        old: Labels in the old mean.
        new: Labels in the new mean.
        style: ``voc`` is the area under the precision envelope, at IoU 0.5 for boxes and over
            nine thresholds for masks. ``coco`` is pycocotools' AP.
        masks: Whether to score masks.
    """

    default_prefix = ""

    def __init__(
        self, old: Sequence[int], new: Sequence[int], style: str = "voc", masks: bool = False
    ) -> None:
        super().__init__()
        self.old, self.new, self.style, self.masks = old, new, style, masks
        self.details: dict[str, Any] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            pair = _truth(sample, self.masks), _prediction(sample, self.masks)
            self.results.append((sample["img_id"], pair))

    def evaluate(self, size: int) -> dict[str, float]:
        gathered = [result for share in all_gather_object(self.results) for result in share]
        self.results.clear()
        # Sort by image, so that ties in confidence break the same way for any number of processes.
        return self.compute_metrics([pair for _, pair in sorted(gathered, key=lambda r: r[0])])

    def _scores(self, pairs: Pairs, style: str, masks: bool) -> list[Score]:
        classes = len(self.dataset_meta["classes"])
        if style == "coco":
            return coco_scores(pairs, classes, masks)
        return voc_scores(pairs, classes, MASK_THRESHOLDS if masks else [0.5], masks)

    def compute_metrics(self, results: Pairs) -> dict[str, float]:
        kinds = {"": (self.style, self.masks)}
        if self.masks:
            kinds["box/"] = self.style, False
        if self.masks and self.style == "voc":
            kinds["coco/"] = "coco", True
        metrics = {}
        for prefix, kind in kinds.items():
            scores = self._scores(results, *kind)
            means = group_means(scores, self.old, self.new)
            if "old" in means and "new" in means:
                means["avg"] = (means["old"] + means["new"]) / 2
            metrics.update({prefix + name: value for name, value in means.items()})
            named = dict(zip(self.dataset_meta["classes"], scores, strict=True))
            self.details[f"{prefix}per_class"] = named
        return {**metrics, "mAP": metrics["all"]} if "all" in metrics else metrics
