"""Pascal VOC 2012, with the class and object masks that SBD adds."""

import io
from pathlib import Path

import scipy.io
from PIL import Image
from torchvision.datasets import SBDataset
from torchvision.datasets.voc import DATASET_YEAR_DICT

from mmcil.data.image_lists import read_names
from mmcil.errors import InputError
from mmcil.files import write_bytes
from mmcil.output import Output
from mmcil.prepare.archives import Archive, Paths, check_counts, members, new_folder, obtain, unpack

VOC = Archive(*(DATASET_YEAR_DICT["2012"][key] for key in ("url", "filename", "md5")))
SBD = Archive(SBDataset.url, SBDataset.filename, SBDataset.md5)
PUBLISHED_COUNTS = {"train": 1464, "aug": 9118, "val": 1449}
SBD_COUNTS = {"train": 8498, "val": 2857}
LISTS = "ImageSets/Segmentation"


def _convert_masks(archive: Path, kind: str, folder: Path) -> tuple[set[str], dict[str, bytes]]:
    """Write SBD's ``cls`` or ``inst`` masks as PNG files. Return their names, and SBD's lists."""
    print(f"Converting {archive}", flush=True)
    names, lists, output = set(), {}, Output(folder, "prepare")
    for path, content in members(archive):
        if path.stem in SBD_COUNTS and path.suffix == ".txt":
            lists[path.name] = content
        elif path.parent.name == kind and path.suffix == ".mat" and not path.name.startswith("."):
            try:
                labels = scipy.io.loadmat(io.BytesIO(content))[f"GT{kind}"][0]["Segmentation"][0]
            except (scipy.io.matlab.MatReadError, OSError, ValueError, KeyError) as error:
                raise InputError(f"{path} in {archive} is damaged. Download it again.") from error
            with output.writing(f"{path.stem}.png") as partial:
                Image.fromarray(labels.astype("uint8")).save(partial, "PNG")
            names.add(path.stem)
    if not names:
        raise InputError(f"{archive} holds no {kind}/*.mat files. Give SBD's {SBD.name}.")
    return names, lists


def _add_class_masks(archive: Path, root: Path) -> None:
    """Write SBD's class masks, and list those that are in neither VOC split."""
    names, _ = _convert_masks(archive, "cls", root / "SegmentationClassAug")
    # SBD covers much of VOC's validation set, which must never be trained on.
    for split in ("train", "val"):
        names.difference_update(read_names(root / LISTS / f"{split}.txt"))
    write_bytes(root / LISTS / "aug.txt", "".join(f"{name}\n" for name in sorted(names)).encode())


def _complete_pairs(root: Path, split: str) -> int:
    masks = root / ("SegmentationClassAug" if split == "aug" else "SegmentationClass")
    return sum(
        (root / "JPEGImages" / f"{name}.jpg").exists() and (masks / f"{name}.png").exists()
        for name in read_names(root / LISTS / f"{split}.txt")
    )


def prepare_voc(
    out: str | Path, archives: Paths = (), sbd: bool = True, verify: bool = True
) -> Path:
    """Create ``out/VOCdevkit/VOC2012``, or complete it, and return it.

    Args:
        out: The folder for data sets. Downloads are kept in its ``downloads`` folder.
        archives: Archives on disk, or folders that hold them.
        sbd: Whether to add SBD's 9,118 training masks.
        verify: Whether to demand the published checksums and image counts.
    """
    root, downloads = Path(out) / "VOCdevkit" / "VOC2012", Path(out) / "downloads"
    if not root.exists():
        archive = obtain(VOC, downloads, archives, verify)
        with new_folder(root) as partial:
            unpack(archive, "VOC2012", partial)
    if sbd and not (root / LISTS / "aug.txt").exists():
        _add_class_masks(obtain(SBD, downloads, archives, verify), root)
    if verify:
        splits = [split for split in PUBLISHED_COUNTS if sbd or split != "aug"]
        found = {split: _complete_pairs(root, split) for split in splits}
        check_counts(root, found, PUBLISHED_COUNTS)
    return root


def prepare_sbd(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Do what ``prepare_voc`` does, and add SBD's object masks and its own two splits."""
    root = prepare_voc(out, archives, verify=verify)
    lists = root / "ImageSets/SBD"
    if not lists.exists():
        archive = obtain(SBD, Path(out) / "downloads", archives, verify)
        _, contents = _convert_masks(archive, "inst", root / "SegmentationObjectAug")
        with new_folder(lists) as partial:
            for name, content in contents.items():
                (partial / name).write_bytes(content)
    if verify:
        found = {split: len(read_names(lists / f"{split}.txt")) for split in SBD_COUNTS}
        check_counts(root, found, SBD_COUNTS)
    return root
