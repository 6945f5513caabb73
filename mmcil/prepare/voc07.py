"""Pascal VOC 2007's boxes."""

from pathlib import Path

from torchvision.datasets.voc import DATASET_YEAR_DICT

from mmcil.data.image_lists import read_names
from mmcil.prepare.archives import Archive, Paths, check_counts, unpack_if_missing

PARTS = [
    Archive(*(DATASET_YEAR_DICT[part][key] for key in ("url", "filename", "md5")))
    for part in ("2007", "2007-test")
]
PUBLISHED_COUNTS = {"trainval": 5011, "test": 4952}


def _complete_pairs(root: Path, split: str) -> int:
    return sum(
        (root / f"JPEGImages/{name}.jpg").exists() and (root / f"Annotations/{name}.xml").exists()
        for name in read_names(root / f"ImageSets/Main/{split}.txt")
    )


def prepare_voc07(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/VOCdevkit/VOC2007`` and return it. The arguments are ``prepare_voc``'s."""
    root = Path(out) / "VOCdevkit" / "VOC2007"
    unpack_if_missing(root, PARTS, Path(out) / "downloads", archives, verify)
    if verify:
        found = {split: _complete_pairs(root, split) for split in PUBLISHED_COUNTS}
        check_counts(root, found, PUBLISHED_COUNTS)
    return root
