"""Decodes an image or mask, to learn its size and to find any damage."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from mmcil.data.formats.masks import mask_values
from mmcil.errors import InputError

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1 << 30
LEAST_SIDE, MOST_ASPECT = 8, 100
LEAST_16_BIT_PEAK = 1 << 14
"""Cameras store 10, 12 or 14 bits in 16 without scaling them."""
UNREADABLE = (
    OSError,
    SyntaxError,
    ValueError,
    RecursionError,
    cv2.error,
    Image.DecompressionBombError,
)


class ImageFacts(NamedTuple):
    """An image's size as training will see it, whether EXIF rotates it, and its checksum."""

    width: int
    height: int
    turned: bool
    checksum: int

    def misfit(self, source: str, width: int, height: int) -> str | None:
        """Describe the fault, if the annotation ``source`` was made for another size."""
        if (width, height) == (self.width, self.height):
            return None
        rotation = " after its EXIF rotation" if self.turned else ""
        actual = f"{self.width}x{self.height}{rotation}"
        return f"{source} is {width}x{height}, but its image is {actual}."


@contextmanager
def reading(path: str, kind: str) -> Iterator[bytes]:
    """Yield a file's bytes, and name the file if it is missing or fails to decode."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The {kind} {path} is over {MAX_FILE_BYTES >> 30} GiB. Split it.")
        yield Path(path).read_bytes()
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"The {kind} {path} is missing.") from None
    except UNREADABLE as error:
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else cause
        raise InputError(f"{path} is corrupt ({cause}).") from error


def check_pixels(source: str, pixels: int) -> None:
    """Refuse an image or mask that is too large to decode."""
    if pixels > MAX_PIXELS:
        raise InputError(f"{source} has over {MAX_PIXELS:,} pixels. Cut it into tiles.")


def decoded(content: bytes, path: str, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """Decode an image and apply its EXIF rotation, as mmcv's ``LoadImageFromFile`` does."""
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise InputError(
            f"{path} is corrupt, or is saved in a way that OpenCV cannot read, as a TIFF with "
            "floats or zstd compression is. Save it as an 8-bit PNG or JPEG file."
        )
    return pixels


def _check_header(header: Image.Image, path: str) -> None:
    check_pixels(path, header.width * header.height)
    if min(header.size) < LEAST_SIDE or max(header.size) > MOST_ASPECT * min(header.size):
        raise InputError(
            f"{path} is {header.width}x{header.height}. An image needs {LEAST_SIDE} pixels a "
            f"side, and at most {MOST_ASPECT} times one side as the other. Remove or cut it."
        )
    if header.format == "TIFF" and getattr(header, "is_animated", False):
        raise InputError(f"{path} holds several pages. Save each as an image of its own.")


def _check_depth(pixels: np.ndarray, path: str) -> None:
    """Refuse bit depths that load wrongly: only the upper byte of 16 bits is kept."""
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} holds {pixels.dtype} values. Save it with 8 bits per channel.")
    if pixels.dtype == np.uint16 and 0 < (most := int(pixels.max())) < LEAST_16_BIT_PEAK:
        raise InputError(
            f"{path} is a 16-bit image whose values end at {most} of 65535, so it would load "
            "nearly black. Scale your images to 8 bits, for training and for inference alike."
        )


def inspect_image(path: str) -> ImageFacts:
    """Check an image with the cheapest decoding that reveals damage, and return its facts."""
    with reading(path, "image") as content:
        with Image.open(io.BytesIO(content)) as header:
            _check_header(header, path)
        width, height = header.size
        # A JPEG decodes several times faster at an eighth of its size, which still shows rotation.
        if header.format in ("JPEG", "MPO") and (width == height or abs(width - height) >= 8):
            rows, columns = decoded(content, path, cv2.IMREAD_REDUCED_GRAYSCALE_8).shape
        else:
            pixels = decoded(content, path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
            _check_depth(pixels, path)
            rows, columns = pixels.shape[:2]
    turned = (rows > columns) != (height > width)
    size = (height, width) if turned else (width, height)
    return ImageFacts(*size, turned, zlib.crc32(content))


@contextmanager
def opened_mask(path: str, image: ImageFacts) -> Iterator[tuple[Image.Image, int]]:
    """Yield an image's mask, not yet decoded, and a checksum of the image and the mask."""
    with reading(path, "mask") as content, Image.open(io.BytesIO(content)) as mask:
        if fault := image.misfit(path, *mask.size):
            raise InputError(fault)
        yield mask, zlib.crc32(content, image.checksum)


def checked_mask(path: str, image: ImageFacts) -> tuple[np.ndarray, int]:
    """Return an image's ``(H, W)`` mask, and a checksum of the image and the mask."""
    with opened_mask(path, image) as (mask, checksum):
        return mask_values(mask, path), checksum


def present_values(mask: np.ndarray) -> list[int]:
    """Return the distinct values of a byte mask."""
    return cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel().nonzero()[0].tolist()
