"""Cuts the folders that ``extend.py`` uses from samples of VOC and from a Roboflow export."""

import json
import random
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from extend_models import VOC
from PIL import Image

from mmcil.data.folder import read_folder, read_labels

LISTS = {
    "VOC2012": ("Segmentation", "train", "val"),
    "VOC2007": ("Main", "trainval", "test"),
}


@contextmanager
def appearing(folder):
    """Yield an empty folder that takes this name when it is whole. Several jobs may race."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(mkdtemp(prefix=".", dir=folder.parent))
    yield partial
    if not folder.exists():
        partial.rename(folder)


def voc_sample(devkit, held_out, folder):
    """Link the samples. With ``held_out``, a third of the training images is the validation set."""
    if not folder.exists():
        with appearing(folder) as partial:
            for year, (kind, train, val) in LISTS.items():
                lists = partial / year / "ImageSets" / kind
                lists.mkdir(parents=True)
                for part in (devkit / year).iterdir():
                    if part.name != "ImageSets":
                        (partial / year / part.name).symlink_to(part)
                given = devkit / year / "ImageSets" / kind
                names = {s: (given / f"{s}.txt").read_text().split() for s in (train, val)}
                if held_out:
                    names[val] = names[train][::3]
                    names[train] = [name for name in names[train] if name not in names[val]]
                for split, own in names.items():
                    (lists / f"{split}.txt").write_text("\n".join(own))
            (partial / "VOC2012/classes.txt").write_text("\n".join(["background", *VOC]))
    return folder


class Source:
    """A fully labelled data set's ``train`` and ``val`` images."""

    def __init__(self, root, need):
        contents = read_folder(root, need)
        self.need, self.names = need, contents.names
        self.train, self.val = contents.split("train"), contents.split("val")

    def shown(self, sample):
        return {self.names[c] for c in sample["counts"] if c < len(self.names)}

    def showing(self, classes, most=None, seed=0):
        """Return the training images that show any of some classes, or a draw from them."""
        found = [sample for sample in self.train if self.shown(sample) & set(classes)]
        return found if most is None else random.Random(seed).sample(found, min(most, len(found)))

    def mask(self, sample, classes, otherwise=0):
        """Return the positions of a sample's labels in ``classes``. Void stays 255."""
        table = np.full(256, 255, np.uint8)
        table[: len(self.names)] = [
            classes.index(name) if name in classes else otherwise for name in self.names
        ]
        return table[read_labels(sample)]

    def write(self, folder, samples, classes, otherwise=0):
        """Write a folder that labels only these classes, as masks or as COCO's boxes."""
        if not folder.exists():
            with appearing(folder) as partial:
                link_images([sample["img_path"] for sample in samples], partial / "images")
                if self.need == "masks":
                    self._write_masks(partial, samples, classes, otherwise)
                else:
                    self._write_boxes(partial, samples, classes)
        return folder

    def _write_masks(self, folder, samples, classes, otherwise):
        (folder / "classes.txt").write_text("\n".join(classes))
        (folder / "masks").mkdir()
        for sample in samples:
            path = folder / "masks" / f"{Path(sample['img_path']).stem}.png"
            Image.fromarray(self.mask(sample, classes, otherwise)).save(path)

    def _write_boxes(self, folder, samples, classes):
        images, objects = [], []
        for number, sample in enumerate(samples):
            size = dict(width=sample["width"], height=sample["height"])
            images.append(dict(size, id=number, file_name=Path(sample["img_path"]).name))
            for found in sample["instances"]:
                (left, top, right, bottom), name = found["bbox"], self.names[found["bbox_label"]]
                if name in classes:
                    objects.append(
                        dict(
                            id=len(objects),
                            image_id=number,
                            category_id=classes.index(name) + 1,
                            bbox=[left, top, right - left, bottom - top],
                            iscrowd=int(found["ignore_flag"]),
                        )
                    )
        categories = [dict(id=number, name=name) for number, name in enumerate(classes, 1)]
        content = dict(images=images, annotations=objects, categories=categories)
        (folder / "annotations.json").write_text(json.dumps(content))


def link_images(paths, folder):
    """Return a folder of links to some images."""
    if not folder.exists():
        with appearing(folder) as partial:
            for path in map(Path, paths):
                (partial / path.name).symlink_to(path.resolve())
    return folder
