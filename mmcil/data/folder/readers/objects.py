"""Images with boxes or polygons, and whatever else labelling tools save with those."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from mmcil.data.folder.contents import Contents
from mmcil.data.folder.files import UserFolder
from mmcil.data.folder.naming import split_of, words
from mmcil.data.folder.readers.marks import marked_contents
from mmcil.data.formats.canvas import Canvas
from mmcil.data.formats.coco_json import coco_classes, coco_images
from mmcil.data.formats.cvat_xml import read_cvat
from mmcil.data.formats.label_studio import read_label_studio
from mmcil.data.formats.labelme import read_labelme
from mmcil.data.formats.objects import IGNORE_NAME, AnnotatedImage, check_objects
from mmcil.data.formats.voc_xml import UNUSED_PARTS, read_annotation
from mmcil.data.formats.yolo import check_not_poses, read_yolo
from mmcil.data.index import noting
from mmcil.data.text_files import expecting
from mmcil.errors import InputError
from mmcil.scenario import ClassList
from mmcil.scenario.classes import is_background, plain_name

T = TypeVar("T")
Found = dict[str, tuple[T, str]]
"""Maps an image's relative path to its labels and its split."""

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?=[^/]+$)")
"""What Label Studio puts before the name of an uploaded file."""


def _contents(
    folder: UserFolder, found: Found[AnnotatedImage], form: str, declared: Sequence[str] = ()
) -> Contents:
    images, dropped = [], []
    for image, _ in found.values():
        dropped += [x.source for x in image.objects if is_background(x.name, 1)]
        kept = [x for x in image.objects if not is_background(x.name, 1)]
        images.append(image._replace(objects=kept))
    folder.note("objects are named background, and are left out", dropped)
    used = sorted({x.name for image in images for x in image.objects})
    names = folder.class_names(name for name in (*declared, *used) if name != IGNORE_NAME)
    classes, listed = ClassList(dict(enumerate(names))), folder.class_files.by_name()
    samples, faults, notes = check_objects(images, classes)
    if lacking := [name for name in used if name != IGNORE_NAME and classes.get(name) is None]:
        faults.append(f"{listed.source} lacks {', '.join(lacking)}, which the {form} labels.")
    splits = {image.path: split for image, split in found.values()}
    for sample in samples:
        counts = Counter(x["bbox_label"] for x in sample["instances"])
        sample.update(split=splits[sample["img_path"]], counts=dict(counts))
    ignoring = [sample["img_path"] for sample in samples if "ignored_regions" in sample]
    folder.note(f"images have {IGNORE_NAME} regions, which only a segmentor heeds", ignoring)
    ignored = [x.source for image in images for x in image.objects if x.ignored]
    folder.note("objects are crowds or difficult, so a detector does not learn them", ignored)
    raw_values = dict.fromkeys(range(len(names)), "-")
    return Contents(folder.root, form, "objects", names, 0, samples, raw_values, {}, faults, notes)


def _annotation_paths(folder: UserFolder, files: list[str]) -> Found[str]:
    """Return each image's annotation path and split. Images without a file are left out."""
    splits = folder.splits("main")
    paths = folder.annotations(files, splits)
    folder.leave_out([name for name in splits if name not in paths], "have no annotation file")
    return {name: (paths[name], split) for name, split in splits.items() if name in paths}


def read_voc_folder(folder: UserFolder, files: list[str]) -> Contents:
    """Read one XML file per image."""
    found = {}
    for name, (path, split) in _annotation_paths(folder, files).items():
        with noting(folder.faults):
            found[name] = read_annotation(folder.path(name), path), split
    for tag in UNUSED_PARTS:
        sources = [image.source for image, _ in found.values() if tag in image.unused]
        folder.note(f"files have objects with a <{tag}>, which is left out", sources)
    return _contents(folder, found, "VOC XML")


def _keypoint_values(folder: UserFolder) -> int:
    for name, content in folder.class_files.yaml_files.items():
        if "kpt_shape" in content:
            folder.notes.append(f"{name} describes poses. Their boxes are read, and no keypoints.")
            with expecting(f"kpt_shape in {folder.path(name)}", "two numbers"):
                points, values = content["kpt_shape"]
                return int(points) * int(values)
    return 0


def read_yolo_folder(folder: UserFolder, files: list[str]) -> Contents:
    """Read one text file per image."""
    if not (names := folder.class_files.by_position().names):
        raise InputError(f"{folder.root} has YOLO labels, but no classes.txt or data.yaml.")
    splits, keypoints, found = folder.splits("main"), _keypoint_values(folder), {}
    paths = folder.annotations(files, splits)
    labelled = {name.rpartition("/")[0] for name in paths}
    apart = {name for name in splits if name.rpartition("/")[0] not in labelled}
    folder.leave_out(sorted(apart), "lie in folders in which no image has a label file")
    for name in (name for name in splits if name not in apart):
        with noting(folder.faults):
            image = read_yolo(folder.path(name), paths.get(name), names, keypoints, folder.faults)
            found[name] = image, splits[name]
    bare = [name for name in found if name not in paths]
    folder.note("images have no label file, and count as showing no object", bare)
    check_not_poses([image for image, _ in found.values()])
    contents = _contents(folder, found, "YOLO text")
    own = contents.names
    contents.raw_values |= {own.index(name): str(i) for i, name in enumerate(names) if name in own}
    return contents


def _drawn_contents(
    folder: UserFolder, found: Found[Canvas], form: str, declared: Sequence[str] = ()
) -> Contents:
    """Read the richest kind of label that any image has: objects, points and lines, or tags."""
    canvases = [canvas for canvas, _ in found.values()]
    unused = defaultdict(list)
    for kind, source in (pair for canvas in canvases for pair in canvas.unused):
        unused[kind].append(source)
    has_objects, has_marks = (any(getattr(c, k) for c in canvases) for k in ("objects", "marks"))
    if has_objects:
        unused["images' points and lines"] = [c.source for c in canvases if c.marks]
    if has_objects or has_marks:
        unused["images' tags"] = [c.source for c in canvases if c.tags]
    for kind, sources in unused.items():
        folder.note(f"{kind} are left out", sources)
    if has_objects:
        images = {n: (c.annotated(folder.path(n)), split) for n, (c, split) in found.items()}
        return _contents(folder, images, form, declared)
    marked = {}
    for name, (canvas, split) in found.items():
        own: Any = canvas.marks if has_marks else [(tag, ()) for tag in canvas.tags]
        marked[name] = [(label, points, canvas.source) for label, points in own], split
    return marked_contents(folder, marked, form, declared)


def read_labelme_folder(folder: UserFolder, files: list[str]) -> Contents:
    """Read one JSON file per image."""
    found = {}
    for name, (path, split) in _annotation_paths(folder, files).items():
        with noting(folder.faults):
            found[name] = read_labelme(path), split
    flagged = [name for name, (canvas, _) in found.items() if IGNORE_NAME in canvas.tags]
    folder.leave_out(flagged, f"are flagged {IGNORE_NAME}")
    found = {name: pair for name, pair in found.items() if IGNORE_NAME not in pair[0].tags}
    return _drawn_contents(folder, found, "LabelMe JSON")


def _locate_images(
    folder: UserFolder, listed: Iterable[tuple[str, str, str | None, T]], form: str
) -> Found[T]:
    """Find the images of ``(annotation file, image name, split or None, labels)`` entries."""
    splits, files = folder.splits("main"), dict[str, str]()
    found: Found[T] = {}
    for file, given, subset, labels in listed:
        split = split_of([*words(subset or ""), *words(file)])
        with noting(folder.faults):
            names = f"{subset or ''}/{given}", _UPLOAD_PREFIX.sub("", given)
            name = next(filter(None, (folder.finder.find(n, file, split) for n in names)), None)
            if name is None:
                raise InputError(f"{folder.path(file)} lists {given}, which is missing.")
            if name in files:
                raise InputError(f"{name} is labelled twice, in {files[name]} and in {file}.")
            files[name] = file
            if name in splits:
                # An export of everything may be named train, and be split by a list afterwards.
                found[name] = labels, splits[name] if splits[name] != "train" else split or "train"
    folder.leave_out([name for name in splits if name not in files], f"are not in the {form}")
    return found


def _unflag_crowd_only_classes(folder: UserFolder, found: Found[AnnotatedImage]) -> None:
    """Unflag classes that have only crowds, since CVAT saves every painted mask as a crowd."""
    objects = [x for image, _ in found.values() for x in image.objects]
    single = {plain_name(x.name) for x in objects if not x.ignored}
    crowds = {x.name for x in objects if plain_name(x.name) not in single}
    folder.note("classes have only crowds, which are read as single objects", sorted(crowds))
    for name, (image, split) in found.items() if crowds else ():
        own = [x._replace(ignored=False) if x.name in crowds else x for x in image.objects]
        found[name] = image._replace(objects=own), split


def read_coco_folder(folder: UserFolder, files: Mapping[str, Any]) -> Contents:
    """Read COCO's files. The folder or name of each says which split it holds."""
    listed, declared = [], []
    for file, content in files.items():
        with noting(folder.faults):
            images = coco_images(content, folder.take(file), folder.faults)
            listed += [(file, image.path, None, image) for image in images]
            declared += coco_classes(content)
            if any(found.get("keypoints") for found in content["annotations"]):
                folder.notes.append(f"The keypoints in {file} are left out.")
    found = _locate_images(folder, listed, "COCO JSON")
    found = {n: (image._replace(path=folder.path(n)), s) for n, (image, s) in found.items()}
    _unflag_crowd_only_classes(folder, found)
    return _contents(folder, found, "COCO JSON", declared)


def read_cvat_folder(folder: UserFolder, files: Mapping[str, Element]) -> Contents:
    listed, declared = [], []
    for file, root in files.items():
        canvases, names = read_cvat(root, folder.take(file))
        listed += [(file, canvas.image, canvas.split, canvas) for canvas in canvases]
        declared += [name for name in names if name != IGNORE_NAME]
    return _drawn_contents(folder, _locate_images(folder, listed, "CVAT XML"), "CVAT XML", declared)


def read_label_studio_folder(folder: UserFolder, files: Mapping[str, Any]) -> Contents:
    form, listed = "Label Studio JSON", []
    for file, tasks in files.items():
        canvases = read_label_studio(tasks, folder.take(file))
        listed += [(file, canvas.image, None, canvas) for canvas in canvases]
    return _drawn_contents(folder, _locate_images(folder, listed, form), form)
