"""Runs a model over a folder of images."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mmcil.data.file_names import IMAGE_SUFFIXES, visible_files
from mmcil.data.images import inspect_image
from mmcil.data.index import noting, raise_faults
from mmcil.data.pictures import open_photo
from mmcil.deploy.loading import open_folder
from mmcil.deploy.pretrained import SMOKE_NOTE
from mmcil.errors import InputError
from mmcil.files import FORMAT, json_bytes
from mmcil.output import Output, check_outside

RECORD = "predicted.json"
OVERLAY_SIDE = 1280
IN_FLIGHT = 2


def _image_paths(images: Path) -> dict[str, str]:
    """Return the paths by their names within ``images``."""
    if images.is_file():
        return {images.name: str(images)}
    names = sorted(name for name in visible_files(images) if name.lower().endswith(IMAGE_SUFFIXES))
    if not names:
        raise InputError(f"{images} holds no images ({', '.join(IMAGE_SUFFIXES)}). Check the path.")
    stems = Counter(os.path.splitext(name)[0] for name in names)
    if (repeated := stems.most_common(1)[0])[1] > 1:
        raise InputError(f"{images} holds {repeated[0]} with two suffixes. Rename one.")
    return {name: str(images / name) for name in names}


def _claim(out: Path, images: Path) -> Output:
    """Return the output folder, which may hold only the files of an earlier prediction."""
    check_outside(out, "--out", {"the images": [images]})
    output = Output(out, "predict")
    if images.resolve().is_relative_to(out.resolve()):
        raise InputError(f"--out {out} holds the images. Choose another.")
    output.claim({RECORD: None} | dict.fromkeys([*output.earlier(), *visible_files(out)]))
    return output


def predict(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    overlays: bool = True,
    threshold: float = 0.3,
    precision: str = "auto",
) -> Path:
    """Write a segmentor's ``masks/`` or a detector's ``annotations.json``, and ``overlays/``.

    Args:
        model: The folder of a step, an export or a run. A run gives its last finished step.
        images: An image, or a folder that is searched for images.
        out: The folder to write to, which is returned.
        overlays: Whether to draw each prediction over its image, with a legend.
        threshold: The least score of a detection.
        precision: ``auto``, or ``fp32`` to repeat the stock functions' arithmetic.

    Raises:
        InputError: After all other images are done, if any cannot be read.
    """
    folder = Path(out).expanduser()
    if not 0 <= threshold < 1:
        raise InputError(f"--threshold is {threshold}. Give a score from 0 to below 1.")
    output = _claim(folder, Path(images).expanduser())
    paths = _image_paths(Path(images).expanduser())
    trained = open_folder(model)
    if trained.smoke:
        print(SMOKE_NOTE)
    network, load = trained.fast_network(precision), trained.loader()
    output.remove(output.earlier())
    output.write(RECORD, json_bytes({"format": FORMAT, "classes": trained.classes}))
    faults: list[str] = []
    saved = dict.fromkeys(paths)

    def read(name: str) -> Any:
        with noting(faults):
            inspect_image(paths[name])
            return load(paths[name])
        return None

    def write(name: str, prediction: Any) -> None:
        saved[name] = trained.save(prediction, name, output)
        if overlays:
            picture = trained.picture(open_photo(paths[name], OVERLAY_SIDE), prediction)
            with output.writing(f"overlays/{os.path.splitext(name)[0]}.jpg") as path:
                picture.save(path, "JPEG", quality=90)

    def read_ahead(pool: ThreadPoolExecutor) -> Iterator[tuple[str, Any]]:
        names = list(paths)
        upcoming = pool.submit(read, names[0])
        for name, following in zip(names, [*names[1:], None], strict=True):
            packed = upcoming.result()
            upcoming = upcoming if following is None else pool.submit(read, following)
            yield name, packed

    with ThreadPoolExecutor(IN_FLIGHT + 1) as pool:
        writes: deque[Future[None]] = deque()
        for name, packed in read_ahead(pool):
            if packed is None:
                del saved[name]
                continue
            writes.append(pool.submit(write, name, trained.run(network, packed, threshold)))
            if len(writes) > IN_FLIGHT:
                writes.popleft().result()
        for pending in writes:
            pending.result()
    trained.finish(saved, output)
    print(f"Predicted {len(saved)} images: {folder}")
    raise_faults(faults, "These were left out.")
    return folder
