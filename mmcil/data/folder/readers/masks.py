"""Images with one grey, palette or colour mask each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from PIL import Image

from mmcil.data.folder.class_files import ClassFile, Colour
from mmcil.data.folder.contents import Contents, Sample
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.readers.cityscapes import chosen_masks
from mmcil.data.formats.masks import is_two_toned, mask_values, packed_colour
from mmcil.data.images import inspect_image, opened_mask
from mmcil.data.index import inspected, noting
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.scenario.classes import is_background

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
VOID_COLOUR = (224, 224, 192)
"""The colour of the ignored outlines in VOC's masks."""


class Region(NamedTuple):
    """The pixels of one value. A grey mask has no colour, and a colour mask no value."""

    pixels: int
    value: int | None
    colour: Colour | None


def _colour_regions(mask: Any, path: str) -> list[Region]:
    if (found := mask.convert("RGB").getcolors(256)) is None:
        raise InputError(f"{path} has over 256 colours. Save it as PNG, without smoothing.")
    if mask.mode == "RGBA" and len(found) == 1 and len(mask.getchannel("A").getcolors()) > 1:
        raise InputError(f"{path} is drawn in its transparency. Save that channel as a grey PNG.")
    return [Region(pixels, None, colour) for pixels, colour in found]


def _jpeg_regions(mask: Any, path: str) -> list[Region]:
    """JPEG blurs values, so only black and white survive it."""
    histogram = Image.fromarray(mask_values(mask, path)).histogram()
    if not is_two_toned(histogram) or (any(histogram[1:]) and not any(histogram[128:])):
        raise InputError(f"{path} is a JPEG file, which blurs class ids. Save masks as PNG.")
    return [Region(n, v, WHITE if v > 127 else BLACK) for v, n in enumerate(histogram) if n]


def _regions(mask: Any, path: str) -> list[Region]:
    if getattr(mask, "is_animated", False):
        raise InputError(f"{path} holds several pages. Save one class id for each pixel.")
    if mask.format == "JPEG":
        return _jpeg_regions(mask, path)
    if mask.mode in ("RGB", "RGBA"):
        return _colour_regions(mask, path)
    if mask.mode == "P":
        table = mask.getpalette() + [0] * 768
        return [Region(n, i, tuple(table[3 * i : 3 * i + 3])) for n, i in mask.getcolors()]
    grey: Any = mask if mask.mode == "L" else Image.fromarray(mask_values(mask, path))
    return [Region(pixels, value, None) for pixels, value in grey.getcolors()]


def _inspect_regions(image_path: str, path: str) -> list[Any]:
    image = inspect_image(image_path)
    with opened_mask(path, image) as (mask, checksum):
        return [image.width, image.height, checksum, mask.format, *_regions(mask, path)]


class _Decoder:
    """Turns regions into class ids, and notices masks that contradict each other."""

    def __init__(self, listed: ClassFile, values: Mapping[int, int]) -> None:
        self.count, self.values = len(listed.names), values
        self.ids = {listed.void or VOID_COLOUR: IGNORED}
        self.ids.update({colour: class_id for class_id, colour in enumerate(listed.colours)})
        self.has_palette = bool(listed.colours)
        self.levels = {c[0]: i for i, c in enumerate(listed.colours) if len(set(c)) == 1}
        self.seen_colours: dict[int, tuple[Colour, str]] = {}
        self._seen_indices: dict[Colour, tuple[int, str]] = {}

    def _check_palette(self, regions: Sequence[Region], path: str) -> None:
        for _, index, colour in regions:
            if index is None or colour is None or index == IGNORED or colour == (index,) * 3:
                continue
            known_colour, other = self.seen_colours.setdefault(index, (colour, path))
            known_index, another = self._seen_indices.setdefault(colour, (index, path))
            if known_colour != colour or (known_index != index and another != path):
                raise InputError(
                    f"The palettes of {other if known_colour != colour else another} and {path} "
                    "disagree. List each class's R G B in palette.txt, to read masks by colour."
                )

    def _id(self, region: Region, path: str) -> int:
        _, index, colour = region
        if colour is not None and index is None:
            if len(set(colour)) > 1:
                raise InputError(
                    f"{path} is a colour mask. List each class's R G B in palette.txt."
                )
            index = colour[0]
        if index is not None and index in self.values:
            return self.values[index]
        if index is None or self.count <= index != IGNORED:
            raise InputError(
                f"{path} holds the unlisted class id {index}. The class list has {self.count} "
                "lines, and its first is the value 0."
            )
        return index

    def _by_grey_level(self, regions: Sequence[Region], form: str) -> list[int] | None:
        """Return the ids, if the mask's shades of grey and not its indices stand for classes."""
        shades = [r.colour or (r.value or 0,) for r in regions]
        if any(len(set(shade)) > 1 for shade in shades):
            return None
        levels = [shade[0] for shade in shades]
        if self.has_palette and len(self.levels) == self.count:
            known = {IGNORED: IGNORED, **self.levels}
            return [known[v] for v in levels] if known.keys() >= set(levels) else None
        if regions[0].value is None or regions[0].colour is None:
            return None
        # A grey image saved with a palette, as in GIF, has arbitrary indices for its shades.
        voided = form != "JPEG" and any(region.value == IGNORED for region in regions)
        if self.count == 2 and {*levels} <= {0, 255} and not voided:
            return [level // 255 for level in levels]
        distinct = len(set(levels)) == len(levels)
        valid = distinct and all(v < self.count or v == IGNORED for v in levels)
        return levels if valid and any(0 < v < IGNORED for v in levels) else None

    def __call__(self, regions: Sequence[Region], form: str, path: str) -> list[int]:
        if form == "JPEG" and self.count != 2:
            raise InputError(f"{path} is a JPEG file, which can hold only two classes. Use PNG.")
        if (shaded := self._by_grey_level(regions, form)) is not None:
            return shaded
        ids = [IGNORED if r.value == IGNORED else self.ids.get(r.colour or ()) for r in regions]
        stray = any(r.value is None and len(set(r.colour or ())) > 1 for r in regions)
        if self.has_palette and (None not in ids or stray):
            if None in ids:
                colour = regions[ids.index(None)].colour
                raise InputError(f"{path} holds the colour {colour}, which the palette lacks.")
            return [found for found in ids if found is not None]
        self._check_palette(regions, path)
        return [self._id(region, path) for region in regions]


def _read_255_as_foreground(contents: Contents) -> None:
    """Read 255 as class 1 in binary masks of 0 and 255. Elsewhere 255 means ignore."""
    marked = [sample for sample in contents.samples if IGNORED in sample["counts"]]
    if not marked or any(sample["counts"].keys() - {0, IGNORED} for sample in marked):
        return
    labelled = any(sample["counts"].keys() - {0, IGNORED} for sample in contents.samples)
    if len(contents.names) == 2 and not labelled:
        contents.raw_values[1] = str(IGNORED)
        for sample in marked:
            ids = sample.get("mask_ids") or {value: value for value in sample["counts"]}
            sample["mask_ids"] = {value: min(class_id, 1) for value, class_id in ids.items()}
            sample["counts"][1] = sample["counts"].pop(IGNORED)
    elif len(contents.names) == 2 or not labelled:
        contents.faults.append(
            f"{marked[0]['seg_map_path']} holds only 0 and 255, and 255 means ignore. "
            "Save each class as its line's number in the class list, from 0."
        )


def _sample(path: str, row: Sequence[Any], decode: _Decoder) -> Sample:
    width, height, checksum, form, *found = row
    regions = [Region(pixels, index, colour and tuple(colour)) for pixels, index, colour in found]
    counts: dict[int, int] = {}
    ids = {}
    for region, class_id in zip(regions, decode(regions, form, path), strict=True):
        counts[class_id] = counts.get(class_id, 0) + region.pixels
        ids[packed_colour(region.colour or ()) if region.value is None else region.value] = class_id
    sample = dict(seg_map_path=path, width=width, height=height, checksum=checksum, counts=counts)
    if regions[0].value is None:
        return dict(sample, mask_ids=ids, colour_mask=True)
    return sample if all(a == b for a, b in ids.items()) else dict(sample, mask_ids=ids)


def read_masks(folder: UserFolder, kind: str) -> Contents:
    """Read ``masks``, or ``scribbles``, in which 255 is unmarked."""
    files, listed, values = chosen_masks(folder.maps[kind], folder.class_files.for_masks())
    if not listed.names:
        raise InputError(
            f"{folder.root} has {kind}, such as {files[0]}, but no classes.txt. List one name per "
            "line, starting with the value 0, which is usually background."
        )
    splits = folder.splits("segmentation")
    masks, pairs = folder.annotations(files, splits), {}
    for name in splits:
        if name in masks:
            pairs[name] = folder.path(name), masks[name]
        else:
            folder.faults.append(f"{folder.path(name)} has no mask: the file is missing.")
    decode, samples = _Decoder(listed, values), []
    rows = inspected(_inspect_regions, list(pairs.values()), folder.faults)
    for name, (image, mask) in reversed(pairs.items()):
        if row := rows.pop():  # Each row is freed as its sample is made.
            with noting(folder.faults):
                samples.append(dict(_sample(mask, row, decode), img_path=image, split=splits[name]))
    names = listed.names
    background = next((i for i, name in enumerate(names) if is_background(name, i)), None)
    contents = Contents(folder.root, "mask files", kind, names, background, samples[::-1])
    contents.raw_values = {i: " ".join(map(str, c)) for i, c in enumerate(listed.colours)}
    contents.colours = {i: colour for i, (colour, _) in decode.seen_colours.items()}
    contents.colours.update(enumerate(listed.colours))
    if kind == "masks":
        _read_255_as_foreground(contents)
    if contents.background is None:
        contents.notes.append(f"No class is named background. The first class is {names[0]!r}.")
    return contents
