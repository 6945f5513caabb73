"""COCO 2017, with its objects or with COCO-Stuff's pixel maps."""

from collections.abc import Mapping
from pathlib import Path

from mmcil.prepare.archives import Archive, Paths, check_counts, unpack_if_missing

HOST = "http://images.cocodataset.org"
IMAGES = {
    split: Archive(f"{HOST}/zips/{split}.zip", f"{split}.zip", md5)
    for split, md5 in (
        ("train2017", "cced6f7f71b7629ddf16f17bbcfab6b2"),
        ("val2017", "442b8da7639aecaf257c1dceb8ba8c80"),
    )
}
OBJECTS = Archive(
    f"{HOST}/annotations/annotations_trainval2017.zip",
    "annotations_trainval2017.zip",
    "f4bbac642086de4f52a3fdda2de5fa2c",
)
PIXEL_MAPS = Archive(
    "http://calvin.inf.ed.ac.uk/wp-content/uploads/data/cocostuffdataset/"
    "stuffthingmaps_trainval2017.zip",
    "stuffthingmaps_trainval2017.zip",
    None,
)
PUBLISHED_COUNTS = {"train2017": 118287, "val2017": 5000}


def _prepare(root: Path, folders: Mapping[str, Archive], archives: Paths, verify: bool) -> Path:
    """Fill each missing folder from the one of the same name in its archive."""
    for name, archive in folders.items():
        folder = root / name
        unpack_if_missing(folder, [archive], root.parent / "downloads", archives, verify)
        if verify and folder.name in PUBLISHED_COUNTS:
            check_counts(folder, {folder.name: len(list(folder.iterdir()))}, PUBLISHED_COUNTS)
    return root


def prepare_coco(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/coco`` for detection, and return it. The arguments are ``prepare_voc``'s."""
    return _prepare(Path(out) / "coco", {**IMAGES, "annotations": OBJECTS}, archives, verify)


def prepare_cocostuff(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/coco_stuff`` for every COCO segmentation benchmark, and return it.

    The maps keep their raw ids, which each benchmark's reader translates.
    """
    folders = {f"images/{split}": archive for split, archive in IMAGES.items()}
    folders.update({f"annotations/{split}": PIXEL_MAPS for split in IMAGES})
    return _prepare(Path(out) / "coco_stuff", folders, archives, verify)
