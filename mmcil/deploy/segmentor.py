"""Runs a trained segmentor on an image, and saves its prediction."""

import os
from itertools import product
from typing import Any

import cv2
import numpy as np
import torch
from mmseg.structures import SegDataSample
from PIL import Image

from mmcil.data.pictures import label_image, overlay
from mmcil.deploy.pretrained import MOST_PIXELS, PretrainedModel
from mmcil.engine.task.base import Settings
from mmcil.output import Output
from mmcil.scenario.classes import is_background

TILE, MARGIN = 1280, 128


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


class Segmentor(PretrainedModel):
    """An mmseg model. Its prediction is an ``(H, W)`` array of labels."""

    def background(self) -> str | None:
        return self.classes[0] if is_background(self.classes[0]) else None

    @torch.no_grad()
    def run(self, network: Any, packed: Settings, threshold: float = 0) -> np.ndarray:
        image, sample = packed["inputs"], packed["data_samples"]
        if image[0].numel() <= MOST_PIXELS:
            return _labels(network, image, sample)
        size = sample.ori_shape[1], sample.ori_shape[0]
        labels = _tiled_labels(network, image)
        return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)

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
        folders = dict(img_path="images", seg_map_path="masks")
        return dict(type="BaseSegDataset", data_prefix=folders)
