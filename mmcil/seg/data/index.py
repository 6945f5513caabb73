"""Checks each image and mask once, and remembers which classes the mask holds."""

import io
import os
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from mmseg.registry import TASK_UTILS
from PIL import ExifTags, Image

from mmcil.errors import InputError
from mmcil.files import FORMAT, cache_dir, digest, read_record, write_json
from mmcil.seg.data.masks import read_mask

MAX_PIXELS = 80_000_000
FAULTS_SHOWN = 10
QUARTER_TURNS = (5, 6, 7, 8)
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


class Entry(NamedTuple):
    """The annotation values that an image has, and a checksum of its files."""

    values: Sequence[int]
    checksum: int


def _read(path: str, kind: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"The {kind} {path} is missing.") from None


def _upright_size(path: str, content: bytes) -> tuple[tuple[int, int], bool]:
    """Decode an image. Return its size as training will see it, and whether EXIF turns it."""
    with Image.open(io.BytesIO(content)) as image:
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise InputError(f"{path} has over {MAX_PIXELS:,} pixels. Cut it into tiles.")
        # A JPEG decodes several times faster at an eighth of its size, and still shows damage.
        image.draft("L", (1, 1))
        image.load()
        turned = image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
    return (height, width) if turned else (width, height), turned


def _inspect(image_path: str, mask_path: str) -> Entry | str:
    """Return a pair's entry, or else its fault."""
    current = image_path
    try:
        image_bytes, mask_bytes = _read(image_path, "image"), _read(mask_path, "mask")
        size, turned = _upright_size(image_path, image_bytes)
        current = mask_path
        mask = read_mask(mask_path, io.BytesIO(mask_bytes))
    except InputError as error:
        return str(error)
    except UNREADABLE as error:
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        return f"{current} is corrupt ({cause})."
    if mask.shape[::-1] != size:
        rotation = " after its EXIF rotation" if turned else ""
        return (
            f"{mask_path} is {mask.shape[1]}x{mask.shape[0]}, "
            f"but its image is {size[0]}x{size[1]}{rotation}."
        )
    counts = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()
    return Entry(counts.nonzero()[0].tolist(), zlib.crc32(mask_bytes, zlib.crc32(image_bytes)))


def _stamp(paths: Sequence[str]) -> str | None:
    """Any change to a file moves its ctime, even if its size and mtime are kept."""
    try:
        stats = [os.stat(path) for path in paths]
    except OSError:
        return None
    return " ".join(f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in stats)


def raise_faults(faults: Sequence[str], remedy: str) -> None:
    """Report a data set's faults together."""
    if faults:
        more = [f"... and {len(faults) - FAULTS_SHOWN} more."] if len(faults) > FAULTS_SHOWN else []
        raise InputError("\n".join([*faults[:FAULTS_SHOWN], *more, remedy]))


@TASK_UTILS.register_module()
class MaskClasses:
    """Finds each image's classes in its mask: the default ``class_source`` of a data set.

    Results are cached outside the data folder, and a changed file is read again.
    """

    def __call__(self, samples: Sequence[dict[str, Any]]) -> list[Entry]:
        """Return one entry per data info."""
        pairs = [(sample["img_path"], sample["seg_map_path"]) for sample in samples]
        folders = sorted({os.path.dirname(mask) for _, mask in pairs})
        cache = cache_dir() / "index" / f"{digest([os.path.abspath(f) for f in folders])}.json"
        known: dict[str, Any] = {}
        with suppress(OSError, InputError):
            known = read_record(cache)["entries"]

        keys, stamps = ["\n".join(pair) for pair in pairs], [_stamp(pair) for pair in pairs]
        stale = [i for i, key in enumerate(keys) if known.get(key, [0])[0] != stamps[i]]
        # Threads suffice, since the decoders release the interpreter lock.
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            inspected = list(pool.map(lambda i: _inspect(*pairs[i]), stale))
        for i, result in zip(stale, inspected, strict=True):
            if isinstance(result, Entry):
                known[keys[i]] = [stamps[i], *result]
        if stale:
            with suppress(OSError):  # A read-only home folder costs only time.
                write_json(cache, {"format": FORMAT, "entries": known}, indent=None)
        faults = [result for result in inspected if isinstance(result, str)]
        raise_faults(faults, "Restore these files, or take them out of the data set's list.")
        return [Entry(*known[key][1:]) for key in keys]
