"""Per-class average precision, by VOC's rules and by COCO's."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
from mmdet.evaluation.functional import bbox_overlaps
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmcil.report.means import Score


class Objects(NamedTuple):
    """One image's true or predicted objects.

    Attributes:
        boxes: ``(N, 4)`` corners.
        labels: ``(N,)`` classes.
        masks: ``N`` run-length encodings, or none.
        scores: ``(N,)`` confidences of predictions.
        ignored: ``(N,)``, whether a true object is difficult or a crowd.
    """

    boxes: np.ndarray
    labels: np.ndarray
    masks: Sequence[Any]
    scores: Any = None
    ignored: Any = None


Pairs = Sequence[tuple[Objects, Objects]]
"""Per image, the truth and the prediction."""


def _hits_and_misses(
    truth: Objects, found: Objects, thresholds: np.ndarray, masks: bool
) -> np.ndarray:
    """Return ``(2, T, N)`` flags. A detection of an ignored object is neither."""
    if not len(truth.labels) or not len(found.labels):
        misses = np.ones((len(thresholds), len(found.labels)), bool)
        return np.stack([~misses, misses])
    if masks:
        overlaps = rle.iou(list(found.masks), list(truth.masks), [0] * len(truth.masks))
    else:
        overlaps = bbox_overlaps(found.boxes, truth.boxes, use_legacy_coordinate=True)
    overlaps = np.where(found.labels[:, None] == truth.labels, overlaps, -1)
    nearest = overlaps.argmax(1)
    matched = overlaps.max(1) >= thresholds[:, None]
    rank = np.argsort(-found.scores, kind="stable").argsort()
    earlier_rival = (nearest[:, None] == nearest) & (rank[:, None] < rank)
    counts = ~(matched & truth.ignored[nearest])
    hits = matched & ~(matched @ earlier_rival) & counts
    return np.stack([hits, ~hits & counts])


def voc_scores(pairs: Pairs, classes: int, thresholds: Sequence[float], masks: bool) -> list[Score]:
    """Return each class's area under the precision envelope, averaged over IoU thresholds."""
    flags = np.concatenate([_hits_and_misses(*p, np.array(thresholds), masks) for p in pairs], 2)
    order = np.argsort(-np.concatenate([found.scores for _, found in pairs]), kind="stable")
    flags, labels = flags[..., order], np.concatenate([found.labels for _, found in pairs])[order]
    wanted = np.concatenate([truth.labels[~truth.ignored] for truth, _ in pairs])
    scores: list[Score] = []
    for label, count in enumerate(np.bincount(wanted, minlength=classes)):
        own = flags[..., labels == label]
        hits, misses = own.cumsum(2)
        precision = hits / np.maximum(hits + misses, 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
        scores.append(float(100 * (envelope * own[0]).sum(1).mean() / count) if count else None)
    return scores


def _as_coco(images: Sequence[Objects], classes: int, masks: bool) -> COCO:
    annotations: list[dict[str, Any]] = []
    for image, objects in enumerate(images):
        for i, (left, top, right, bottom) in enumerate(objects.boxes.tolist()):
            annotation = {
                "id": len(annotations) + 1,  # pycocotools takes the id 0 for "no match".
                "image_id": image,
                "category_id": int(objects.labels[i]),
                "bbox": [left, top, right - left, bottom - top],
                "area": 1,  # It only sorts objects by size, which is not reported.
                "segmentation": objects.masks[i] if masks else None,
                "score": None if objects.scores is None else float(objects.scores[i]),
                "iscrowd": objects.ignored is not None and bool(objects.ignored[i]),
            }
            annotations.append(annotation)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image, "height": 0, "width": 0} for image in range(len(images))],
        "categories": [{"id": label} for label in range(classes)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def coco_scores(pairs: Pairs, classes: int, masks: bool) -> list[Score]:
    """Return pycocotools' AP over IoU 0.5 to 0.95 for each class."""
    with redirect_stdout(io.StringIO()):
        truth, found = (_as_coco(side, classes, masks) for side in zip(*pairs, strict=True))
        evaluation = COCOeval(truth, found, "segm" if masks else "bbox")
        # All sizes and 100 detections only, which saves three quarters of the work.
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1e10]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"].mean((0, 1))[:, 0, 0]
    return [float(100 * value) if value >= 0 else None for value in precision]
