"""A trained mmseg encoder-decoder."""

import math
import os
from itertools import product
from typing import Any

import cv2
import numpy as np
import torch
from mmseg.structures import SegDataSample
from PIL import Image

from mmcil.data.pictures import label_image, overlay
from mmcil.deploy.pretrained import MOST_PIXELS, TRAINING_KEYS, Trained
from mmcil.engine.config.stock import as_list
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.output import Output
from mmcil.scenario.classes import is_background
from mmcil.seg.teacher import Teacher

OWN_TRAINING_KEYS = ("labeller", "loss_resolution", "loss_limit", "freeze_pooled_statistics")
STOCK_TEST_KEYS = ("mode", "crop_size", "stride")
TILE, MARGIN = 1280, 128
STOCK_THRESHOLD = 0.3


def _labels(network: Any, image: torch.Tensor, sample: Any) -> np.ndarray:
    (found,) = network.test_step({"inputs": [image], "data_samples": [sample]})
    return found.pred_sem_seg.data[0].byte().cpu().numpy()


def _tiled_labels(network: Any, image: torch.Tensor) -> np.ndarray:
    labels = np.empty(image.shape[1:], np.uint8)
    for top, left in product(*(range(0, side, TILE) for side in labels.shape)):
        y, x = max(top - MARGIN, 0), max(left - MARGIN, 0)
        tile = image[:, y : top + TILE + MARGIN, x : left + TILE + MARGIN]
        size = tuple(tile.shape[1:])
        found = _labels(network, tile, SegDataSample(metainfo=dict(ori_shape=size, img_shape=size)))
        labels[top : top + TILE, left : left + TILE] = found[top - y :, left - x :][:TILE, :TILE]
    return labels


class Segmentor(Trained):
    """Its prediction is an ``(H, W)`` array of labels."""

    scope = "mmseg"
    incremental_type = "IncrementalSegmentor"
    probe = Teacher.probe

    def _make_head_stock(self, head: Settings, name: str) -> None:
        if (head.pop("out_channels", None) or head.get("num_classes")) == 1:
            # A sigmoid above a threshold is an arg-max against a constant.
            threshold = head.pop("threshold", None) or STOCK_THRESHOLD
            shift = {"weight": 0.0, "bias": math.log(threshold / (1 - threshold))}
            for kind in shift:
                if (row := self.weights.get(key := f"{name}.conv_seg.{kind}")) is not None:
                    self.weights[key] = torch.cat([torch.zeros_like(row), row - shift[kind]])
            head["num_classes"] = 2
        weight = as_list(head.get("loss_decode") or {})[0].get("loss_weight", 1.0)
        head["loss_decode"] = dict(type="CrossEntropyLoss", loss_weight=weight)
        for key in ("sampler", "ignore_index"):
            head.pop(key, None)

    def has_one_sigmoid(self) -> bool:
        head = as_list(self.model["decode_head"])[-1]
        return (head.get("out_channels") or head.get("num_classes")) == 1

    def make_stock(self) -> None:
        model = self.model
        if model.get("type") not in ("EncoderDecoder", self.incremental_type):
            raise InputError(
                f"model.type={model.get('type')} is not supported. Use EncoderDecoder."
            )
        for key in (*TRAINING_KEYS, *OWN_TRAINING_KEYS, "keep_logits"):
            model.pop(key, None)
        for name in filter(model.get, ("decode_head", "auxiliary_head")):
            for number, head in enumerate(as_list(model[name])):
                self._make_head_stock(head, name if head is model[name] else f"{name}.{number}")
        (model.get("classifier") or {}).pop("vectors", None)
        test_cfg = model["test_cfg"] = {"mode": "whole", **(model.get("test_cfg") or {})}
        if not test_cfg.get("calibration"):
            test_cfg.pop("calibration", None)
        own = model.get("classifier") or test_cfg.keys() - STOCK_TEST_KEYS
        model["type"] = self.incremental_type if own else "EncoderDecoder"
        preprocessor = model.setdefault("data_preprocessor", {})
        if preprocessor.get("type") in (None, "BatchPreProcessor", "SegDataPreProcessor"):
            preprocessor.update(type="SegDataPreProcessor", seg_pad_val=IGNORED)
            if not preprocessor.get("size") and not preprocessor.get("size_divisor"):
                preprocessor["size_divisor"] = 1

    def class_count(self) -> int:
        return self.model["decode_head"]["num_classes"]

    def label_need(self) -> str:
        return "masks"

    def background(self) -> str | None:
        return self.classes[0] if is_background(self.classes[0]) else None

    @torch.no_grad()
    def run(self, network: Any, packed: Settings, threshold: float = 0) -> np.ndarray:
        image, sample = packed["inputs"], packed["data_samples"]
        if image[0].numel() <= MOST_PIXELS:
            return _labels(network, image, sample)
        size = sample.ori_shape[1], sample.ori_shape[0]
        return cv2.resize(
            _tiled_labels(network, image), size, interpolation=cv2.INTER_NEAREST_EXACT
        )

    def picture(self, photo: Image.Image, prediction: np.ndarray) -> Image.Image:
        clear = None if self.background() is None else 0
        return overlay(photo, self.classes, self.palette, prediction, clear=clear)

    def save(self, prediction: np.ndarray, name: str, output: Output) -> None:
        with output.writing(f"masks/{os.path.splitext(name)[0]}.png") as path:
            label_image(prediction, self.palette).save(path, "PNG", compress_level=1)

    def finish(self, saved: dict[str, Any], output: Output) -> None:
        lines = [" ".join(name.split()) + "\n" for name in self.classes]
        output.write("classes.txt", "".join(lines).encode())

    def stock_dataset(self) -> Settings:
        return dict(
            type="BaseSegDataset", data_prefix=dict(img_path="images", seg_map_path="masks")
        )
