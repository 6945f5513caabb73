import json
import shutil

import folders
import numpy as np
import pytest
from folders import CLEAN_BOXES, CLEAN_MASKS, COLOURS, NAMES, mask, put
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle

import mmcil
from mmcil.cli import main
from mmcil.data import images
from mmcil.data.folder import Contents, read_folder, read_labels
from mmcil.errors import InputError

PALETTE = "\n".join(" ".join(map(str, colour)) for colour in COLOURS)


def assert_clean(root, counts, with_masks=True):
    found = mmcil.check(root)
    assert (found.counts["images"], found.counts["classes"], found.faults) == (4, counts, [])
    for sample in read_folder(root).samples:
        if with_masks:
            assert np.array_equal(read_labels(sample), mask())
        if counts is CLEAN_BOXES:
            boxes = [x["bbox"] for x in sample["instances"]]
            np.testing.assert_allclose(boxes, list(folders.BOXES.values()), atol=1e-6)


@pytest.mark.parametrize(
    "form", ["coco", "roboflow", "cvat", "cvat_xml", "label_studio", "labelme", "yolo", "voc"]
)
def test_every_object_format_reads_alike(form, tmp_path):
    getattr(folders, f"write_{form}")(tmp_path)
    assert_clean(tmp_path, CLEAN_BOXES, with_masks=form != "voc")


def test_yolo_boxes_train_only_boxes(tmp_path):
    folders.write_yolo(tmp_path, polygons=False)
    assert_clean(tmp_path, CLEAN_BOXES, with_masks=False)
    assert "a.txt has no mask" in mmcil.check(tmp_path, "masks").faults[0]
    assert [len(read_folder(tmp_path).split(name)) for name in ("train", "val")] == [3, 1]


def indexed(root, name, order):
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[mask()])
    image.putpalette([value for class_id in order for value in COLOURS[class_id]])
    image.save(root / f"masks/{name}.png")


def each_mask(root, pixels):
    for name in NAMES:
        put(root / f"masks/{name}.png", pixels)


def mixed_suffixes(folder):
    for name, suffix in zip("bcd", (".JPG", ".jpeg", ".png"), strict=True):
        Image.open(folder / f"{name}.jpg").save(folder / f"{name}{suffix}")
        (folder / f"{name}.jpg").unlink()


def turned(root):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (48, 32)).save(root / "images/a.jpg", exif=exif)


def reordered_palettes(root):
    for name, order in zip(NAMES, [(0, 1, 2), (0, 2, 1)] * 2, strict=True):
        indexed(root, name, order)


def colour_masks(root):
    each_mask(root, np.array(COLOURS, np.uint8)[mask()])


MASK_VARIANTS = {
    "clean": lambda root: None,
    "suffixes": lambda root: mixed_suffixes(root / "images"),
    "palette": lambda root: [indexed(root, name, (0, 1, 2)) for name in "ab"],
    "palette_order": lambda root: (reordered_palettes(root), put(root / "palette.txt", PALETTE)),
    "colour": lambda root: (colour_masks(root), put(root / "palette.txt", PALETTE)),
    "cvat_label_map": lambda root: (
        colour_masks(root),
        (root / "classes.txt").unlink(),
        put(root / "labelmap.txt", "# c\nbackground:0,0,0::\nbox:200,30,30::\ndisc:30,90,220::"),
    ),
    "grey_as_colour": lambda root: each_mask(root, np.dstack([mask()] * 3)),
    "sixteen_bits": lambda root: each_mask(root, mask().astype(np.uint16)),
    "classes_from_windows": lambda root: put(
        root / "classes.txt", "\ufeffbackground\r\n\r\nbox \r\ndisc"
    ),
    "list_with_mark": lambda root: put(root / "train.txt", "\ufeffa\r\n\r\nB\nc.jpg\nd\n\n"),
    "list_of_pairs": lambda root: put(
        root / "train.txt", "".join(f"images/{n}.jpg masks/{n}.png\n" for n in NAMES)
    ),
    "litter": lambda root: [
        put(root / n, "x") for n in ("images/._a.jpg", "__MACOSX/images/a.jpg")
    ],
    "capitals": lambda root: (root / "masks").rename(root / "Masks"),
    "link_to_itself": lambda root: (root / "images/again").symlink_to(root),
}


@pytest.mark.parametrize("variant", MASK_VARIANTS)
def test_masks_as_people_save_them(variant, tmp_path):
    folders.write_masks(tmp_path)
    MASK_VARIANTS[variant](tmp_path)
    assert_clean(tmp_path, CLEAN_MASKS)


def test_255_is_the_foreground_of_binary_masks(tmp_path):
    folders.write_masks(tmp_path)
    each_mask(tmp_path, np.uint8(255) * (mask() > 0))
    assert "255 means ignore" in mmcil.check(tmp_path).faults[0]
    put(tmp_path / "classes.txt", "background\nobject\n")
    assert mmcil.check(tmp_path).counts["classes"]["object"] == {"images": 4, "pixels": 4 * 304}
    assert np.array_equal(read_labels(read_folder(tmp_path).samples[0]), mask() > 0)


MASK_FAULTS = {
    "unlisted class id 7": lambda root: put(root / "masks/c.png", mask() * 7 % 14),
    "disagree": reordered_palettes,
    "is a colour mask": colour_masks,
    "the palette lacks": lambda root: (
        colour_masks(root),
        put(root / "palette.txt", "0 0 0\n1 2 3\n4 5 6"),
    ),
    "24x16, but its image is 48x32": lambda root: put(root / "masks/c.png", mask()[::2, ::2]),
    "EXIF rotation": turned,
    "c.jpg has no mask": lambda root: (root / "masks/c.png").unlink(),
    "lists e, which is missing": lambda root: put(root / "train.txt", "a\ne\n"),
    "have one name": lambda root: put(root / "images/a.png", mask()),
    "b.jpg is corrupt": lambda root: put(root / "images/b.jpg", "text"),
}


@pytest.mark.parametrize("message", MASK_FAULTS)
def test_a_fault_is_named(message, tmp_path):
    folders.write_masks(tmp_path)
    MASK_FAULTS[message](tmp_path)
    assert message in mmcil.check(tmp_path).faults[0]
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path)


def test_the_command_lists_all_faults_and_prints_only_json(tmp_path, capsys):
    folders.write_masks(tmp_path / "data")
    assert (
        main(["check", str(tmp_path / "data"), "--json", "--sheet", str(tmp_path / "s.png")]) == 0
    )
    assert json.loads(capsys.readouterr().out) == dict(
        images=4, splits=dict(train=4, val=0), classes=CLEAN_MASKS
    )
    tinted = np.asarray(Image.open(tmp_path / "s.png"))[40, 80]
    assert np.abs(tinted.astype(int) - COLOURS[1]).max() > 40
    kinds = ("unlisted class id 7", "EXIF rotation", "b.jpg is corrupt")
    for kind in kinds:
        MASK_FAULTS[kind](tmp_path / "data")
    assert main(["check", str(tmp_path / "data"), "--json"]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["images"] == 1
    assert all(kind in printed.err for kind in kinds)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("box<", "Box<"),
        ("disc<", "disc  <"),
        ("<width>48", "<width>0"),
        ("<difficult>0</difficult>", "<difficult/>"),
        (">5<", ">5.7<"),
    ],
)
def test_voc_files_as_people_save_them(old, new, tmp_path):
    folders.write_voc(tmp_path)
    path = tmp_path / "Annotations/b.xml"
    path.write_text(path.read_text().replace(old, new))
    put(tmp_path / "train.txt", "a.jpg\n\nb\nc\nd\n")
    mixed_suffixes(tmp_path / "JPEGImages")
    assert_clean(tmp_path, CLEAN_BOXES, with_masks=False)


def as_run_lengths(content):
    for found in content["annotations"]:
        encoded = rle.encode(np.asfortranarray(mask() == found["category_id"]))
        found["segmentation"] = dict(encoded, counts=encoded["counts"].decode())


COCO_VARIANTS = {
    "repeated": lambda c: c["categories"].insert(0, dict(id=0, name="box")),
    "order": lambda c: c["categories"].reverse(),
    "case": lambda c: c["categories"][0].update(name="Box"),
    "ids_from_0": lambda c: [found.update(id=found["id"] - 1) for found in c["annotations"]],
    "no_area": lambda c: [found.pop("area") for found in c["annotations"]],
    "zero_area": lambda c: c["annotations"][0].update(area=0),
    "windows_path": lambda c: c["images"][0].update(file_name="C:\\data\\images\\A.JPG"),
    "run_lengths": as_run_lengths,
}


@pytest.mark.parametrize("variant", COCO_VARIANTS)
def test_coco_files_as_people_save_them(variant, tmp_path):
    folders.write_coco(tmp_path)
    COCO_VARIANTS[variant](content := folders.coco())
    put(tmp_path / "annotations.json", "\ufeff" + json.dumps(content))
    assert_clean(tmp_path, CLEAN_BOXES)


def test_a_missing_polygon_is_a_fault_only_for_masks(tmp_path):
    folders.write_coco(tmp_path)
    (content := folders.coco())["annotations"][4]["segmentation"] = []
    put(tmp_path / "annotations.json", content)
    assert_clean(tmp_path, CLEAN_BOXES, with_masks=False)
    (fault,) = mmcil.check(tmp_path, "object_masks").faults
    assert fault.startswith("Annotation 5 in")


def test_limits_are_refused(tmp_path, monkeypatch):
    folders.write_coco(tmp_path)
    (content := folders.coco())["annotations"][0]["segmentation"] = [[0, 0, 1e12, 0, 5, 5]]
    put(tmp_path / "annotations.json", content)
    assert "not numbers near its image" in mmcil.check(tmp_path).faults[0]
    monkeypatch.setattr(images, "MAX_FILE_BYTES", 1000)
    assert "annotations.json is over" in mmcil.check(tmp_path).faults[0]
    monkeypatch.undo()
    put(tmp_path / "classes.txt", "\n".join(map(str, range(300))))
    with pytest.raises(InputError, match=r"300 classes\. The limit"):
        mmcil.check(tmp_path)


def test_weak_labels(tmp_path):
    folders.write_images(tmp_path / "clicks")
    put(tmp_path / "clicks/clicks.json", {name: [dict(x=5.5, y=3, cls="box")] for name in "abc"})
    clicks = read_folder(tmp_path / "clicks")
    assert (clicks.kind, len(clicks.samples)) == ("points", 3)
    assert np.argwhere(read_labels(clicks.samples[0]) == 1).tolist() == [[3, 5]]
    folders.write_images(tmp_path / "lines", "a")
    put(
        tmp_path / "lines/a.json",
        dict(shapes=[dict(label="box", shape_type="line", points=[[5, 5], [15, 5]])]),
    )
    lines = read_folder(tmp_path / "lines")
    assert (lines.kind, (read_labels(lines.samples[0]) == 1).sum()) == ("scribbles", 13 * 3)
    folders.write_images(tmp_path / "tags/box", "ab")
    folders.write_images(tmp_path / "tags/disc", "c")
    shutil.copy(tmp_path / "tags/box/a.jpg", tmp_path / "tags/disc/same.jpg")
    assert [s["counts"] for s in read_folder(tmp_path / "tags").samples] == [
        {1: 1, 2: 1},
        {1: 1},
        {2: 1},
    ]


@given(st.lists(st.sets(st.integers(0, 3), min_size=1), max_size=80))
def test_holding_out_leaves_each_class_enough(class_sets):
    samples = [
        dict(img_path=f"/{i}", split="train", counts=dict.fromkeys(c, 1))
        for i, c in enumerate(class_sets)
    ]
    contents = Contents("", "", "masks", list("_abc"), 0, samples)
    train, val = contents.split("train"), contents.split("val")
    assert sorted(s["img_path"] for s in train + val) == sorted(s["img_path"] for s in samples)
    left = contents.image_counts(train)
    assert all(left[c] >= min(count, 5) for c, count in contents.image_counts(samples).items())
    assert val or min(left.values(), default=0) <= 5


@pytest.mark.parametrize("windows", [False, True])
def test_the_reference_folders(windows, shared, tmp_path):
    messages = dict(
        seg_unknown_id="id 7", seg_size="24x16", seg_exif_raw="EXIF", seg_no_mask="mask"
    )
    root = shutil.copytree(
        shared / "data/user_files", tmp_path / "a", copy_function=shutil.copyfile
    )
    if windows:
        folders.as_windows_saves(root)
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        found = mmcil.check(folder)
        if folder.name in messages:
            assert messages[folder.name] in found.faults[0]
        elif folder.name == "seg_0_255":
            assert found.counts["classes"]["object"]["pixels"] == 1088
        else:
            kind = folder.name.removeprefix("clean_").split("_")[0]
            ours, clean = read_folder(folder), read_folder(root / f"clean_{kind}")
            for first, second in zip(ours.samples, clean.samples, strict=True):
                if kind == "seg":
                    assert np.array_equal(read_labels(first), read_labels(second)), folder.name
                else:
                    boxes = [
                        [(x["bbox"], x["bbox_label"]) for x in s["instances"]]
                        for s in (first, second)
                    ]
                    assert boxes[0] == boxes[1] and ours.names == clean.names, folder.name


@pytest.mark.parametrize("method", ["mib", "mma"])
def test_a_real_roboflow_export_trains_as_it_is(method, shared, tmp_path):
    options = {"scenario.steps": [["facade", "window"], ["car"]]}
    root = shared / "data/facade_roboflow"
    run = mmcil.train(f"{method}/folder", tmp_path, data_root=root, options=options, smoke=True)
    assert run["protocol"]["data"]["train_images"] == 60
    assert run["steps"][1]["new_classes"] == ["car"]
