"""An image's DINOv2 features, which are computed once and then kept in the cache folder."""

import hashlib
import math
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import cv2
import mmcv
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from mmcil.engine.methods.frozen_features import DINOV2, TimmFeatures
from mmcil.engine.speed.options import Speed
from mmcil.files import cache_dir, digest, write_bytes

LAYERS, PATCH, PATCHES = 2, 14, 432
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
MOST_CACHED_BYTES = 10 << 30


def normalised_image(path: str) -> Tensor:
    """Read an image as ``(1, 3, H, W)``, resized to about ``PATCHES`` whole patches."""
    pixels = mmcv.imread(path, channel_order="rgb")
    scale = math.sqrt(PATCHES / math.prod(pixels.shape[:2]))
    size = [min(max(round(side * scale), 1), PATCHES) * PATCH for side in pixels.shape[1::-1]]
    small = torch.from_numpy(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    return ((small - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(2, 0, 1)[None]


class FeatureStore:
    """Caches features under a hash of the image file, so renamed or linked images hit too."""

    def __init__(self) -> None:
        self.folder = cache_dir() / "features" / digest([DINOV2, LAYERS, PATCHES])
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    @cached_property
    def network(self) -> TimmFeatures:
        """DINOv2, loaded on first use. Raises ``InputError`` if it cannot be loaded."""
        with torch.random.fork_rng(devices=[]):
            network = TimmFeatures(DINOV2, LAYERS, mirror=False, pretrained=True)
        network.init_weights()
        return network.to(self.device).eval()

    def _file(self, path: str) -> Path:
        return self.folder / f"{hashlib.sha256(Path(path).read_bytes()).hexdigest()}.safetensors"

    def holds(self, path: str) -> bool:
        """Return whether an image's features have been computed."""
        return self._file(path).exists()

    @torch.no_grad()
    def __call__(self, path: str) -> Tensor:
        """Return an image's ``(D, h, w)`` features."""
        file = self._file(path)
        with suppress(OSError, SafetensorError):
            return load(file.read_bytes())["features"].to(self.device).float()
        with Speed().chosen().autocast(self.device):
            features = self.network.read(normalised_image(path).to(self.device))[0].half()
        with suppress(OSError):  # A full or read-only cache costs only time.
            write_bytes(file, save({"features": features.contiguous().cpu()}))
        return features.float()

    def trim(self) -> None:
        """Delete the oldest features beyond ``MOST_CACHED_BYTES``."""
        with suppress(OSError):
            files = sorted(os.scandir(self.folder), key=lambda file: -file.stat().st_mtime)
            total = 0
            for file in files:
                total += file.stat().st_size
                if total > MOST_CACHED_BYTES:
                    os.unlink(file)
