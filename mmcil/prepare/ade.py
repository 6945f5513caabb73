"""ADE20K's scene parsing benchmark."""

from pathlib import Path

from mmcil.prepare.archives import Archive, Paths, check_counts, unpack_if_missing

FOLDER = "ADEChallengeData2016"
ADE = Archive(
    f"https://data.csail.mit.edu/places/ADEchallenge/{FOLDER}.zip",
    f"{FOLDER}.zip",
    "7328b3957e407ddae1d3cbf487f149ef",
)
PUBLISHED_COUNTS = {"training": 20210, "validation": 2000}


def _complete_pairs(root: Path, split: str) -> int:
    images = (root / "images" / split).glob("*.jpg")
    return sum((root / "annotations" / split / f"{image.stem}.png").exists() for image in images)


def prepare_ade(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/ADEChallengeData2016`` and return it. The arguments are ``prepare_voc``'s."""
    root = Path(out) / FOLDER
    unpack_if_missing(root, [ADE], Path(out) / "downloads", archives, verify)
    if verify:
        found = {split: _complete_pairs(root, split) for split in PUBLISHED_COUNTS}
        check_counts(root, found, PUBLISHED_COUNTS)
    return root
