"""Generated images of a photograph's size."""

from pathlib import Path

import numpy as np
from PIL import Image

IMAGES = 32
SIZE = (500, 375)  # The size of a typical VOC or ADE20K photograph.


def write_images(folder: Path) -> list[Path]:
    """Write JPEG files of smooth noise into a new folder, and return them."""
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(IMAGES)]
    for path in paths:
        colours = generator.integers(256, size=(48, 64, 3), dtype=np.uint8)
        Image.fromarray(colours).resize(SIZE).save(path)
    return paths
