"""Generated pictures of coloured shapes, for the demo and the tests."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmcil.files import cache_dir

SIDE = 64
IMAGE_COUNTS = {"train": 400, "val": 101}
# Per class: its colour, and its corners' distances from the centre, going once around.
SHAPES = {
    "circle": ((220, 60, 50), [1.0] * 24),
    "square": ((60, 170, 70), [1.15] * 4),
    "triangle": ((60, 90, 220), [1.3] * 3),
    "hexagon": ((230, 200, 50), [1.05] * 6),
    "star": ((200, 70, 200), [1.3, 0.7] * 5),
    "diamond": ((60, 200, 210), [1.4, 0.85] * 2),
}


def draw_scene(generator: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """Return an image of two or three shapes on a mottled ground, and its mask."""
    ground = generator.integers(70, 150, (4, 4, 1)) + generator.integers(-15, 15, (4, 4, 3))
    image = Image.fromarray(ground.astype(np.uint8)).resize((SIDE, SIDE))
    mask = Image.new("L", (SIDE, SIDE))
    for shape in generator.choice(len(SHAPES), generator.integers(2, 4), replace=False):
        colour, reach = list(SHAPES.values())[shape]
        angles = np.linspace(0, 2 * np.pi, len(reach), endpoint=False) + generator.uniform(0, 7)
        offsets = np.stack([np.cos(angles), np.sin(angles)], 1) * np.array(reach)[:, None]
        corners = generator.uniform(12, SIDE - 12, 2) + generator.uniform(9, 14) * offsets
        tint = np.clip(colour + generator.integers(-25, 25, 3), 0, 255)
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=tuple(tint.tolist()))
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=int(shape) + 1)
    noisy = np.asarray(image) + generator.normal(0, 6, (SIDE, SIDE, 3))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), mask


def _generate(folder: Path, split: str) -> None:
    """Write one split. It appears atomically, even if several processes write it at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(dir=folder.parent))
    generator = np.random.default_rng(list(IMAGE_COUNTS).index(split))
    for kind in ("images", "masks"):
        (partial / kind).mkdir()
    for number in range(IMAGE_COUNTS[split]):
        for kind, picture in zip(("images", "masks"), draw_scene(generator), strict=True):
            picture.save(partial / kind / f"{split}_{number:04}.png")
    try:
        partial.rename(folder)
    except OSError:
        shutil.rmtree(partial)
        if not folder.is_dir():
            raise


def shapes_folder(split: str, data_root: str | None) -> str:
    """Return the folder of a split's ``images`` and ``masks``, drawing them on first use."""
    folder = Path(data_root or cache_dir() / "shapes") / split
    if not folder.exists():
        _generate(folder, split)
    return str(folder)
