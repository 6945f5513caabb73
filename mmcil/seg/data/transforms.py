"""Label loading by table look-up, and the crops of the published recipe."""

import math
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmcil.data.folder import read_labels
from mmcil.labels import IGNORED
from mmcil.seg.data.sources import numbered_pixels

Results = dict[str, Any]

MEAN_BGR = (104, 116, 124)


def _resize_box(results: Results, box: tuple[int, int, int, int], size: int) -> Results:
    """Cut ``(top, left, height, width)`` from the image and its labels, and make it square."""
    top, left, height, width = box
    window = slice(top, top + height), slice(left, left + width)
    # Bilinear sampling aliases when it shrinks an image.
    smooth = cv2.INTER_AREA if min(height, width) > size else cv2.INTER_LINEAR
    results["img"] = cv2.resize(results["img"][window], (size, size), interpolation=smooth)
    for key in results.get("seg_fields", []):
        labels = results[key][window]
        results[key] = cv2.resize(labels, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
    results["img_shape"] = (size, size)
    return results


def _centred(height: int, width: int, box_height: int, box_width: int) -> tuple[int, int, int, int]:
    return (height - box_height) // 2, (width - box_width) // 2, box_height, box_width


@TRANSFORMS.register_module()
class LoadStepLabels(BaseTransform):
    """Takes the place of ``LoadAnnotations`` inside a ``StepDataset``.

    Without a table it numbers the pixels, for a wrapper that places its labels afterwards.
    """

    def transform(self, results: Results) -> Results:
        if "label_table" in results:
            labels = cv2.LUT(read_labels(results), results["label_table"])
        else:
            labels = numbered_pixels(*results["ori_shape"])
        results["gt_seg_map"] = labels
        results["seg_fields"] = [*results.get("seg_fields", []), "gt_seg_map"]
        return results


@TRANSFORMS.register_module()
class RandomResizedSquare(BaseTransform):
    """Resizes a random box to a square. The box always lies inside the image.

    Args:
        size: The square's side.
        area: Range of the box's area, relative to the image's. Boxes that do not fit are drawn
            again; after ten tries the largest central box within ``aspect`` is taken.
        aspect: Range of the box's width over its height, drawn log-uniformly.
    """

    def __init__(
        self,
        size: int,
        area: tuple[float, float] = (0.5, 2.0),
        aspect: tuple[float, float] = (3 / 4, 4 / 3),
    ) -> None:
        self.size, self.area, self.aspect = size, area, aspect

    def _box(self, height: int, width: int) -> tuple[int, int, int, int]:
        for _ in range(10):
            area = height * width * np.random.uniform(*self.area)
            aspect = math.exp(np.random.uniform(*np.log(self.aspect)))
            box_height, box_width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < box_height <= height and 0 < box_width <= width:
                top = np.random.randint(height - box_height + 1)
                return top, np.random.randint(width - box_width + 1), box_height, box_width
        box_height = min(height, round(width / self.aspect[0]))
        return _centred(height, width, box_height, min(width, round(height * self.aspect[1])))

    def transform(self, results: Results) -> Results:
        return _resize_box(results, self._box(*results["img"].shape[:2]), self.size)


@TRANSFORMS.register_module()
class CenterSquare(BaseTransform):
    """Resizes the central square of image and labels. Pixels outside it are never scored.

    Args:
        size: The square's side.
    """

    def __init__(self, size: int) -> None:
        self.size = size

    def transform(self, results: Results) -> Results:
        height, width = results["img"].shape[:2]
        side = min(height, width)
        results["ori_shape"] = (self.size, self.size)  # Predictions are resized to this.
        return _resize_box(results, _centred(height, width, side, side), self.size)


@TRANSFORMS.register_module()
class WarpToSquare(BaseTransform):
    """Stretches the whole image and its labels to a square, on which they are scored.

    Args:
        size: The square's side.
    """

    def __init__(self, size: int) -> None:
        self.size = size

    def transform(self, results: Results) -> Results:
        results["ori_shape"] = (self.size, self.size)
        height, width = results["img"].shape[:2]
        return _resize_box(results, (0, 0, height, width), self.size)


@TRANSFORMS.register_module()
class RandomScaledCrop(BaseTransform):
    """DeepLab's augmentation: scale the image, and cut a square from it, padding if need be.

    Only the part that the square shows is resized. Padding is centred, grey and ignored.

    Args:
        size: The square's side.
        scale: Range of the factor, drawn uniformly.
        warp_to: If set, the factor applies to the image stretched to a square of this side.
    """

    def __init__(
        self, size: int, scale: tuple[float, float] = (0.5, 2.0), warp_to: int | None = None
    ) -> None:
        self.size, self.scale, self.warp_to = size, scale, warp_to

    def transform(self, results: Results) -> Results:
        factor, matrix = np.random.uniform(*self.scale), np.zeros((2, 3))
        for axis, side in enumerate(results["img"].shape[1::-1]):
            scaled = max(round((self.warp_to or side) * factor), 1)
            spare = scaled - self.size
            start = np.random.randint(spare + 1) if spare > 0 else spare // 2
            # From the square's pixel centres to the image's.
            matrix[axis, [axis, 2]] = side / scaled, (start + 0.5) * side / scaled - 0.5

        def warped(maps: np.ndarray, method: int, fill: Any) -> np.ndarray:
            flags = method | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(maps, matrix, (self.size,) * 2, flags=flags, borderValue=fill)

        results["img"] = warped(results["img"], cv2.INTER_LINEAR, MEAN_BGR)
        for key in results.get("seg_fields", []):
            results[key] = warped(results[key], cv2.INTER_NEAREST, IGNORED)
        results["img_shape"] = (self.size, self.size)
        return results
