"""A detector's labels, which are the ``instances`` of an mmdet data info."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.evaluation.functional import bbox_overlaps
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.structures import InstanceData
from pycocotools import mask as rle

from mmcil.data.folder import Contents
from mmcil.data.folder.contents import Sample
from mmcil.data.formats.run_lengths import as_text, encode, encoded_mask, paint
from mmcil.data.images import present_values
from mmcil.deploy.extending.labels.kind import Drawn, LabelKind
from mmcil.det.average_precision import Objects, voc_scores
from mmcil.det.metric import MASK_THRESHOLDS
from mmcil.engine.task.base import Settings
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.report.means import Score

Instances = list[Settings]

CONFIDENT, POSSIBLE = 0.5, 0.2
"""Thresholds on a detection's score."""
SAME_OBJECT = 0.5
"""The IoU from which two boxes are taken for one object."""
LEAST_AREA = 0.004
"""A region below this share of the image is about one DINOv2 patch, and gives no box."""
LEAST_DOUBT = 0.05
"""An uncertain region is kept only if it covers this share of the image."""


def _boxes(instances: Instances) -> np.ndarray:
    return np.array([x["bbox"] for x in instances], float).reshape(-1, 4)


def _unmatched(instances: Instances, others: Instances) -> list[bool]:
    overlaps = bbox_overlaps(_boxes(instances), _boxes(others))
    return (overlaps.max(1, initial=0) < SAME_OBJECT).tolist()


class BoxLabels(LabelKind[Instances]):
    """Scores are VOC-style AP. An instance with ``doubt`` marks a region, not an object."""

    @property
    def with_masks(self) -> bool:
        return self.trained.label_need() == "object_masks"

    @property
    def metric(self) -> str:  # type: ignore[override]
        return "mask AP" if self.with_masks else "AP at IoU 0.5"

    def read(self, contents: Contents, sample: Sample) -> Instances:
        instances = []
        for found in sample["instances"]:
            label = self.ids.find(contents.names[found["bbox_label"]], str(contents.root))
            own = dict(bbox=found["bbox"], bbox_label=label, ignore_flag=found["ignore_flag"])
            if self.with_masks:
                encoded = encoded_mask(found["mask"], sample["height"], sample["width"])
                own["mask"] = as_text(encoded)
            instances.append(own)
        return instances

    def predict(self, network: Any, path: str, mirrored: bool = False) -> Instances:
        width, _, objects = self.trained.run(network, self.load(path, mirrored), 0)
        instances = []
        for found in (found for found in objects if found["area"]):
            left, top, across, down = found["bbox"]
            left = width - left - across if mirrored else left
            own = dict(bbox=[left, top, left + across, top + down], score=found["score"])
            if mask := found.get("segmentation"):
                own["mask"] = encode(rle.decode(mask)[:, ::-1]) if mirrored else mask
            instances.append(dict(own, bbox_label=found["category_id"] - 1, ignore_flag=0))
        return instances

    def only(self, labels: Instances, classes: Collection[int]) -> Instances:
        kept = [x for x in labels if x["bbox_label"] in classes and x.get("score", 1) >= POSSIBLE]
        # A less confident detection may be wrong, so it is ignored in scoring.
        return [dict(x, ignore_flag=1) if x.get("score", 1) < CONFIDENT else x for x in kept]

    def merged(self, first: Instances, second: Instances) -> Instances:
        apart = _unmatched(second, [x for x in first if "doubt" not in x])
        return first + [x for x, kept in zip(second, apart, strict=True) if kept]

    def shown(self, labels: Instances) -> set[int]:
        return {x["bbox_label"] for x in labels if not x["ignore_flag"]}

    def as_map(self, labels: Instances, height: int, width: int) -> np.ndarray:
        painted = np.full((height, width), UNLABELLED, np.uint8)
        areas = np.prod(np.diff(_boxes(labels).reshape(-1, 2, 2), axis=1), (1, 2))
        objects = [labels[i] for i in np.argsort(-areas) if not labels[i]["ignore_flag"]]
        if self.with_masks:
            return paint(painted, ((found["mask"], found["bbox_label"]) for found in objects))
        for found in objects:
            left, top, right, bottom = map(round, found["bbox"])
            painted[top:bottom, left:right] = found["bbox_label"]
        return painted

    def from_map(self, found: np.ndarray) -> Instances:
        instances = []
        for label in set(present_values(found)) - {UNLABELLED}:
            _, parts, measures, _ = cv2.connectedComponentsWithStats((found == label).view("u1"))
            for part, (left, top, across, down, area) in enumerate(measures.tolist()[1:], 1):
                own: Settings = dict(bbox=[left, top, left + across, top + down])
                if area < (LEAST_DOUBT if label == IGNORED else LEAST_AREA) * found.size:
                    continue
                if self.with_masks:
                    own["mask"] = encode(parts == part)
                if label == IGNORED:
                    instances.append(dict(own, bbox_label=0, ignore_flag=1, doubt=True))
                else:
                    instances.append(dict(own, bbox_label=label, ignore_flag=0))
        # Drop the uncertain regions that are only the rim of an object.
        objects = [x for x in instances if "doubt" not in x]
        return self.merged(objects, [x for x in instances if "doubt" in x])

    def can_train(self, labels: Instances) -> bool:
        # Stock assigners take an ignored box for background.
        return not any("doubt" in x or ("score" in x and x["ignore_flag"]) for x in labels)

    def stored(self, labels: Instances, stem: Path) -> Sample:
        instances = [dict(x, bbox_label=x["bbox_label"] + 1) for x in labels if "doubt" not in x]
        counts = sorted({x["bbox_label"] for x in instances})
        return dict(instances=instances, counts=counts, checksum=zlib.crc32(repr(labels).encode()))

    def loaded(self, sample: Sample) -> Instances:
        return [dict(x, bbox_label=x["bbox_label"] - 1) for x in sample["instances"]]

    def listed_names(self) -> tuple[list[str], int]:
        return ["background", *self.classes], 0

    def _objects(self, instances: Instances) -> Objects:
        return Objects(
            _boxes(instances),
            np.array([x["bbox_label"] for x in instances], int),
            [x["mask"] for x in instances if self.with_masks],
            np.array([x.get("score", 1) for x in instances], float),
            np.array([x["ignore_flag"] for x in instances], bool),
        )

    def tally(self, truth: Instances, predicted: Instances, excuse_new: bool) -> Any:
        new = [x for x in truth if excuse_new and x["bbox_label"] >= self.old_classes]
        apart = zip(predicted, _unmatched(predicted, new), strict=True)
        kept = [x for x, alone in apart if alone or x["bbox_label"] >= self.old_classes]
        # A detection is matched with the nearest box, which must not be an unsure duplicate.
        sure = [x for x in truth if "score" not in x or not x["ignore_flag"]]
        unsure = [x for x in truth if "score" in x and x["ignore_flag"]]
        return self._objects(self.merged(sure, unsure)), self._objects(kept)

    def scores(self, tallies: Sequence[Any]) -> list[Score]:
        if not tallies:
            return [None] * len(self.classes)
        thresholds = MASK_THRESHOLDS if self.with_masks else [0.5]
        return voc_scores(tallies, len(self.classes), thresholds, self.with_masks)

    def drawn(self, objects: Sequence[Drawn], side: int) -> DetDataSample:
        boxes = np.array([[*(x.centre - x.radii), *(x.centre + x.radii)] for x in objects])
        labels = torch.tensor([x.label for x in objects])
        truth = InstanceData(bboxes=torch.from_numpy(boxes).float(), labels=labels)
        if self.with_masks:
            masks = [x.paint(np.zeros((side, side), np.uint8), 1) for x in objects]
            truth.masks = BitmapMasks(masks, side, side)
        return DetDataSample(gt_instances=truth, metainfo=dict(img_shape=(side, side)))
