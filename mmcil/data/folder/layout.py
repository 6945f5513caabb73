"""A folder's files: which are photos, which are masks, and which have been read."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from PIL import Image

from mmcil.data.file_names import IMAGE_SUFFIXES, visible_files
from mmcil.data.folder.naming import MASKS, SCRIBBLES, bare_key, pairing_key, parts, role_of
from mmcil.data.formats.masks import is_two_toned
from mmcil.data.images import MAX_PIXELS, UNREADABLE
from mmcil.data.index import some_of
from mmcil.errors import InputError

MASK_SUFFIXES = (*IMAGE_SUFFIXES, ".gif")
MOST_FILES = 2_000_000
FILES_SAMPLED, MOST_MASK_COLOURS, MOST_UNREAD_KINDS = 3, 64, 20


def sampled(names: Sequence[str]) -> Sequence[str]:
    """Return a few evenly spaced files, from which to judge the format of all."""
    return names[:: max(len(names) // FILES_SAMPLED, 1)]


def _mask_colour_count(path: str) -> int:
    """Return how many colours a picture has, or 0 if it has too many for a mask."""
    with Image.open(path) as picture:
        if picture.width * picture.height > MAX_PIXELS:
            return 0
        if picture.format != "JPEG":
            plain = picture.convert("I") if picture.mode[0] == "I" else picture
            return len(plain.getcolors(MOST_MASK_COLOURS) or ())
        grey, *chroma = picture.convert("YCbCr").split()
    colourless = all(not any(own.histogram()[:120] + own.histogram()[137:]) for own in chroma)
    histogram = grey.histogram()
    return (colourless and is_two_toned(histogram)) * (any(histogram[:128]) + any(histogram[128:]))


class Layout:
    """Sorts a folder's files into photos and labels. Files are named by relative path.

    Attributes:
        images: The photos.
        maps: The label images, under ``MASKS`` or ``SCRIBBLES``.
        faults: What stops training.
        notes: What was left out or mended.
    """

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"The data folder {root} does not exist. Check the path.")
        self.root, self._prefix = root, os.path.join(root, "")
        self.files = sorted(islice(visible_files(root), MOST_FILES + 1))
        if len(self.files) > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files. Give one data set's folder.")
        self.faults: list[str] = []
        self.notes: list[str] = []
        self.maps: dict[str, list[str]] = {MASKS: [], SCRIBBLES: []}
        self.images = self._sort_pictures()
        if not self.images:
            raise InputError(f"{root} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
        self.unread = set(self.files).difference(self.images)

    def path(self, name: str) -> str:
        return self._prefix + name

    def ending(self, *suffixes: str) -> list[str]:
        """Return the files with one of the suffixes, in any letter case."""
        return [name for name in self.files if name.lower().endswith(suffixes)]

    def named(self, *names: str) -> list[str]:
        """Return the files with one of these names, in any folder."""
        return [name for name in self.ending(*names) if parts(name)[-1] in names]

    def take(self, name: str) -> str:
        """Mark a file as read, and return its full path."""
        self.unread.discard(name)
        return self.path(name)

    def look_like_masks(self, names: Sequence[str]) -> bool:
        """Return whether some pictures have as few colours as masks have."""
        with suppress(*UNREADABLE):
            shades = [_mask_colour_count(self.path(name)) for name in sampled(names)]
            return all(shades) and max(shades, default=0) > 1
        return False

    def _masks_beside(self, pictures: list[str]) -> list[str]:
        """Find ``a.png`` beside ``a.jpg``, and ``a_mask.png`` beside either."""
        groups = defaultdict(list)
        for name in pictures:
            groups[name.rpartition("/")[0], bare_key(pairing_key(name))].append(name)
        pairs = [names for names in groups.values() if len(names) == 2]
        for pair in pairs:
            pair.sort(key=lambda n: (not n.lower().endswith((".jpg", ".jpeg")), len(n), n))
        # Most images must be paired, since a few may just be saved in two formats.
        if 2 * len(pairs) <= len(groups):
            return []
        masks = [mask for _, mask in pairs]
        return masks if self.look_like_masks(masks) else []

    def _sort_pictures(self) -> list[str]:
        """Fill ``maps`` and return the photos. A ``mask`` folder may hold photos of masks."""
        groups = defaultdict(list)
        for name in self.ending(*MASK_SUFFIXES):
            groups[role_of(name)].append(name)
        photos = groups.pop((None, ""), [])
        keys = {bare_key(pairing_key(name)) for name in photos} if groups else set()
        for (role, _), names in groups.items():
            paired = any(bare_key(pairing_key(name)) in keys for name in names)
            if role in self.maps and (paired or self.look_like_masks(names)):
                self.maps[role] += names
            elif role in self.maps:
                photos += names
        if not self.maps[MASKS]:
            self.maps[MASKS] = self._masks_beside(photos)
        masks = set(self.maps[MASKS])
        return sorted(n for n in photos if n not in masks and n.lower().endswith(IMAGE_SUFFIXES))

    def paired(self, files: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
        """Return the files that go with each image, and those that go with none."""
        images = {pairing_key(name): name for name in self.images}
        found, strays = defaultdict(list), []
        for name in files:
            if (image := images.get(pairing_key(name))) is None:
                strays.append(name)
            else:
                found[image].append(name)
        if strays:
            left = {key: image for key, image in images.items() if image not in found}
            counts = Counter(map(bare_key, left))
            bare = {bare_key(key): image for key, image in left.items()}
            for name in strays:
                if counts[key := bare_key(pairing_key(name))] == 1:
                    found[bare[key]].append(name)
        taken = {name for names in found.values() for name in names}
        return found, [name for name in strays if name not in taken]

    def annotations(self, files: Iterable[str], images: Iterable[str]) -> dict[str, str]:
        """Return the path of the one file that labels each image, for those that have one."""
        keys: dict[str, str] = {}
        for name in self.images:
            if (first := keys.setdefault(pairing_key(name), name)) != name:
                self._clash(first, name)
        found, strays = self.paired(files)
        for own in found.values():
            self.unread.difference_update(own)
            if len(own) > 1:
                self._clash(*own[:2])
        bare = [name for name in images if name not in found]
        self.report_strays([*map(self.take, strays)], bare)
        return {image: self.path(own[0]) for image, own in found.items()}

    def _clash(self, first: str, second: str) -> None:
        self.faults.append(f"{self.path(first)} and {self.path(second)} have one name. Rename one.")

    def report_strays(self, labels: Sequence[str], bare: Sequence[str]) -> None:
        """Report labels without an image: as a fault if ``bare`` images lack labels too."""
        if labels and bare:
            self.faults.append(
                f"{some_of('labels belong to no image', labels)} "
                f"{some_of('images have no label', bare)} Match their names, or remove one side."
            )
        else:
            self.note("labels belong to no image, and are left out", labels)

    def note(self, what: str, examples: Sequence[str]) -> None:
        """Add a note that counts ``examples`` and names the first few, if there are any."""
        if examples:
            self.notes.append(some_of(what, examples))

    def leave_out(self, images: Sequence[str], reason: str) -> None:
        """Add a note that some images are not used, and why."""
        self.note(f"images {reason}, and are left out", images)

    def describe_unread(self) -> list[str]:
        """Return notes on the files that no reader used, grouped by top folder and suffix."""
        kinds = defaultdict(list)
        for name in sorted(self.unread):
            kinds[name[: name.find("/") + 1], os.path.splitext(name)[1].lower()].append(name)
        groups = sorted(kinds.values(), key=len, reverse=True)
        rest = [name for names in groups[MOST_UNREAD_KINDS:] for name in names]
        return [some_of("files are not read", g) for g in (*groups[:MOST_UNREAD_KINDS], rest) if g]
