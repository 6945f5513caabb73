"""Runs a trained detector on an image, and saves its prediction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image
from pycocotools import mask as rle

from mmcil.data.formats.run_lengths import encode
from mmcil.data.pictures import overlay
from mmcil.deploy.pretrained import MOST_PIXELS, PretrainedModel
from mmcil.engine.task.base import Settings
from mmcil.files import json_bytes
from mmcil.labels import IGNORED
from mmcil.output import Output

ANNOTATIONS = "annotations.json"


class Detections(NamedTuple):
    """An image's size and its detections as COCO annotations. Category ids start at 1."""

    width: int
    height: int
    objects: list[Settings]


def _annotation(box: Sequence[float], label: int, **more: Any) -> Settings:
    left, top, right, bottom = (round(value, 2) for value in box)
    width, height = round(right - left, 2), round(bottom - top, 2)
    shape = dict(bbox=[left, top, width, height], area=round(width * height, 2))
    return {"category_id": label + 1, **shape, "iscrowd": 0, **more}


def _write_coco(images: dict[str, Detections], classes: Sequence[str], output: Output) -> None:
    listed = list(enumerate(images.items(), 1))
    objects = [dict(x, image_id=number) for number, (_, found) in listed for x in found.objects]
    content = {
        "info": {},
        "images": [dict(id=i, file_name=n, width=f.width, height=f.height) for i, (n, f) in listed],
        "annotations": [dict(found, id=number) for number, found in enumerate(objects, 1)],
        "categories": [dict(id=number, name=name) for number, name in enumerate(classes, 1)],
    }
    output.write(ANNOTATIONS, json_bytes(content, indent=None))


class Detector(PretrainedModel):
    """An mmdet model. Its prediction is :class:`Detections`."""

    @torch.no_grad()
    def run(self, network: Any, packed: Settings, threshold: float) -> Detections:
        self.family.raise_threshold(network, threshold)
        with_masks = self.label_need() == "object_masks"
        batch = network.data_preprocessor({key: [value] for key, value in packed.items()})
        height, width = packed["data_samples"].ori_shape
        # mmdet would hold all masks at full size, so those of a large image are resized one by one.
        rescale = not with_masks or height * width <= MOST_PIXELS
        (sample,) = network.predict(batch["inputs"], batch["data_samples"], rescale)
        found, objects = sample.pred_instances[sample.pred_instances.scores >= threshold], []
        boxes = found.bboxes.float().cpu() / torch.tensor(1 if rescale else sample.scale_factor * 2)
        for i, box in enumerate(boxes.tolist()):
            more: Settings = {"score": round(found.scores[i].item(), 5)}
            if with_masks:
                mask = found.masks[i].byte().cpu().numpy()
                more["segmentation"] = encode(cv2.resize(mask, (width, height)))
            objects.append(_annotation(box, found.labels[i].item(), **more))
        return Detections(width, height, objects)

    def picture(self, photo: Image.Image, prediction: Detections) -> Image.Image:
        labels, boxes = np.full(photo.size[::-1], IGNORED, np.uint8), []
        for found in reversed(prediction.objects):
            (x, y, width, height), label = found["bbox"], found["category_id"] - 1
            corners = np.divide([x, y, x + width, y + height], prediction[:2] * 2).tolist()
            boxes.append((corners, label, f"{found['score']:.2f}"))
            if "segmentation" in found:
                mask = Image.fromarray(rle.decode(found["segmentation"]))
                labels[np.asarray(mask.resize(photo.size, Image.Resampling.NEAREST)) > 0] = label
        return overlay(photo, self.classes, self.palette, labels, boxes)

    def save(self, prediction: Detections, name: str, output: Output) -> Detections:
        return prediction

    def finish(self, saved: dict[str, Any], output: Output) -> None:
        _write_coco(saved, self.classes, output)

    def stock_dataset(self) -> Settings:
        return dict(type="CocoDataset", ann_file=ANNOTATIONS, data_prefix=dict(img=""))
