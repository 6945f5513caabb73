"""What the names of files and folders say: their role, their split, and which belong together."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

PHOTOS, MASKS, SCRIBBLES, OTHER = "photos", "masks", "scribbles", "other"
_ROLE_WORDS = {
    PHOTOS: "image images img imgs jpegimages leftimg8bit stillsrawfull photos",
    MASKS: "mask masks label labels ann annot annotation annotations segmentationclass gt gtfine "
    "groundtruth seg segmentation segmentations labeledapprovedfull",
    SCRIBBLES: "scribbles",
    # What tools write beside the images and the labels.
    OTHER: "imagesets overlays segmentationobject segmentationclassaug segmentationobjectaug "
    "segmentationclassvisualization segmentationobjectvisualization annotationsvisualization "
    "visualization gtcoarse",
}
ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
FILLERS = {"dir", "obj", "data", "set", "list"}
_SPLIT_WORD = re.compile(rf"({'|'.join(sorted(SPLITS, reverse=True))})(annot|set|)\d*")
_AFFIX = "images?|img|rgb|sat|leftimg8bit|masks?|labels?|lab|gt|seg|segmentation|ann|annotation"
_AFFIXES = re.compile(
    rf"^({_AFFIX})[_-]?(?=\d)|^({_AFFIX})[_-]"
    rf"|([_.-]({_AFFIX}|l|m|jpe?g|png|gtfine|label(train)?ids))+$"
)


class FolderName(NamedTuple):
    """What a folder's name means: ``train_masks`` has both fields, ``train_station`` neither."""

    role: str | None
    split: str | None


def parts(name: str) -> list[str]:
    """Return a path's parts, in one letter case and one Unicode form."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")


def words(name: str) -> list[str]:
    """Return the runs of letters and digits in a name."""
    return re.findall(r"[^\W_]+", name.casefold())


def split_of(found: Iterable[str]) -> str | None:
    """Return the split of the first word that names one, such as ``train2017``."""
    return next((SPLITS[match[1]] for match in map(_SPLIT_WORD.fullmatch, found) if match), None)


@lru_cache(maxsize=4096)
def folder_name(name: str) -> FolderName:
    """Parse a folder's name into its role and split."""
    split = split_of(own := words(name))
    rest = (match[2] if (match := _SPLIT_WORD.fullmatch(word)) else word for word in own)
    role = "".join(word for word in rest if word not in FILLERS and not word.isdecimal())
    if role and role not in ROLES:
        return FolderName(None, None)
    return FolderName(ROLES.get(role), split)


def folder_split(name: str) -> str | None:
    """Return the split that a file's folders stand for."""
    return next(filter(None, (folder_name(folder).split for folder in parts(name)[:-1])), None)


def role_of(name: str) -> tuple[str | None, str]:
    """Return the role and path of a file's outermost folder with a role other than photos."""
    folders = parts(name)[:-1]
    for depth, folder in enumerate(folders, 1):
        if (role := folder_name(folder).role) not in (None, PHOTOS):
            return role, "/".join(folders[:depth])
    return None, ""


@lru_cache(maxsize=4096)
def _folder_key(folder: str) -> str:
    def rest(name: str) -> str:
        """Take the role out of a name, so that ``masks_2`` matches ``images_2``."""
        role, split = folder_name(name)
        numbers = re.findall(r"\d+", re.sub("leftimg8bit|701_stillsraw", "", name))
        return "".join([split or "", *numbers]) if role or split else name

    return "".join(f"{own}/" for own in map(rest, folder.split("/")) if own)


def pairing_key(name: str) -> str:
    """Return the key that pairs an image with its label: ``images/val/A.jpg`` gives ``val/a``."""
    *folders, file = parts(name)
    return _folder_key("/".join(folders)) + os.path.splitext(file)[0]


def bare_key(key: str) -> str:
    """Take words such as ``_mask`` and ``image_`` off a pairing key."""
    folder, slash, stem = key.rpartition("/")
    return folder + slash + _AFFIXES.sub("", stem)
