"""Folders as labelling tools write them, and the ways in which they used to be misread."""

import base64
import io
import json
import shutil
import unicodedata

import cv2
import folders
import numpy as np
import pytest
from folders import CLEAN_BOXES, CLEAN_MASKS, COLOURS, NAMES, mask, polygon, put, write_images
from PIL import Image

import mmcil
from mmcil.data.folder import read_folder, read_labels
from mmcil.errors import InputError

CLASSES = "background\nbox\ndisc\n"
TAGS = {"box": {"images": 2, "tags": 2}, "disc": {"images": 2, "tags": 2}}


def foreground(root, need=None):
    found = mmcil.check(root, need)
    assert found.faults == []
    return {name: own for name, own in found.counts["classes"].items() if "background" not in name}


def refusal(root, need=None):
    with pytest.raises(InputError) as caught:
        read_folder(root, need)
    return str(caught.value).replace(str(root), "")


def notes(root):
    return " ".join(mmcil.check(root).notes)


def write_pairs(root, image, label, pixels=None, classes=CLASSES):
    for name in NAMES:
        put(root / image.format(name), np.random.default_rng(0).integers(0, 255, (32, 48, 3), "u1"))
        put(root / label.format(name), mask() if pixels is None else pixels)
    if classes:
        put(root / "classes.txt", classes)


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("{}.jpg", "{}.png"),
        ("{}.png", "{}_mask.png"),
        ("images/{}.jpg", "masks/{}_mask.png"),
        ("images/{}.jpg", "masks/{}.jpg.png"),
        ("images/image_{}.jpg", "masks/mask_{}.png"),
        ("images/{}.jpg", "masks/{}.gif"),
        ("image/{}.jpg", "label/{}.png"),
        ("train_images/{}.jpg", "train_masks/{}.png"),
        ("train/{}.png", "trainannot/{}.png"),
        ("701_StillsRaw_full/{}.png", "LabeledApproved_full/{}_L.png"),
        ("leftImg8bit/train/x/{}_leftImg8bit.png", "gtFine/train/x/{}_gtFine_labelTrainIds.png"),
    ],
)
def test_masks_pair_with_their_images(image, label, tmp_path):
    write_pairs(tmp_path, image, label)
    found = mmcil.check(tmp_path)
    assert (found.counts["classes"], found.faults, found.notes) == (CLEAN_MASKS, [], [])
    assert np.array_equal(read_labels(read_folder(tmp_path).samples[0]), mask())


@pytest.mark.parametrize(
    ("file", "text", "values"),
    [
        ("palette.txt", "0 0 0\n128 128 128\n255 255 255", [0, 128, 255]),
        (
            "class_dict.csv",
            "name,r,g,b\nbackground, 0, 0, 0\nbox,200,30,30\ndisc,30,90,220",
            COLOURS,
        ),
        ("label_colors.txt", "0 0 0\tbackground\n200 30 30\tbox\n30 90 220\t\tdisc", COLOURS),
        ("_classes.csv", "Pixel Value, Class\n0, background\n2, disc\n1, box", [0, 1, 2]),
        ("labels.txt", "__ignore__\n_background_\nbox\ndisc", [0, 1, 2]),
        ("classes.txt", '# Ours\n"0: background",\n1: box\n2: disc', [0, 1, 2]),
    ],
)
def test_each_kind_of_class_list(file, text, values, tmp_path):
    pixels = np.array(values, np.uint8)[mask()]
    write_pairs(
        tmp_path, "images/{}.jpg", "masks/{}.png", pixels, CLASSES * (file == "palette.txt")
    )
    put(tmp_path / file, text)
    assert list(foreground(tmp_path)) == ["box", "disc"]
    assert np.array_equal(read_labels(read_folder(tmp_path).samples[0]), mask())


def test_void_and_unscored_classes_of_street_scenes_are_ignored(tmp_path):
    camvid, city = tmp_path / "camvid", tmp_path / "city"
    write_pairs(camvid, "train/{}.png", "train_labels/{}_L.png", np.uint8(COLOURS)[mask()], "")
    put(camvid / "class_dict.csv", "name,r,g,b\nCar,200,30,30\nVoid,0,0,0\nSky,30,90,220")
    ids = np.uint8([4, 7, 26])[mask()]
    write_pairs(city, "leftImg8bit/{}_leftImg8bit.png", "gtFine/{}_gtFine_labelIds.png", ids, "")
    put(city / "gtFine/a_gtFine_color.png", np.uint8(COLOURS)[mask()])
    for root, names in ((camvid, ["Car", "Sky"]), (city, ["road", "car"])):
        contents = read_folder(root)
        expected = np.array([255, *map(contents.names.index, names)])[mask()]
        assert np.array_equal(read_labels(contents.samples[0]), expected)
    assert "a_gtFine_color.png" in notes(city)


@pytest.mark.parametrize("suffix", ["jpg", "gif"])
def test_black_and_white_masks_in_any_format(suffix, tmp_path):
    write_pairs(
        tmp_path, "images/{}.jpg", "masks/{}." + suffix, np.uint8(255) * (mask() != 1), "bg\nx"
    )
    assert np.array_equal(read_labels(read_folder(tmp_path).samples[0]), mask() != 1)


@pytest.mark.parametrize(
    ("image", "label", "pixels", "classes", "message"),
    [
        ("images/{}.jpg", "masks/{}.tif", mask() * np.float32(0.6), CLASSES, "floats"),
        ("images/{}.jpg", "masks/{}.jpg", mask(), "bg\nx", "JPEG file, which blurs"),
        ("train_img/{}.png", "train_label/{}.png", mask(), "", "masks, such as .* no classes.txt"),
        ("raw/{}.png", "truth/{}.png", mask(), "", "truth/ of  look like masks"),
        ("images/{}.jpg", "masks/x{}.png", mask(), CLASSES, "belong to no image: /masks/xa.png"),
    ],
)
def test_masks_that_cannot_be_read(image, label, pixels, classes, message, tmp_path):
    write_pairs(tmp_path, image, label, pixels, classes)
    with pytest.raises(InputError, match=message):
        raise InputError(refusal(tmp_path))


def test_class_folders_may_have_any_name(tmp_path):
    for folder, names in (("mask", "ab"), ("train", "c"), ("test", "d"), ("helmet", "e")):
        write_images(tmp_path / folder, names)
    counts = {name: own["images"] for name, own in foreground(tmp_path).items()}
    assert counts == dict(helmet=1, mask=2, test=1, train=1)
    assert mmcil.check(tmp_path).counts["splits"] == dict(train=5, val=0)


def labelme(root, *shapes, **more):
    write_images(root, "a")
    drawn = [
        dict(label=label, points=np.reshape(polygon(box), (4, 2)).tolist(), group_id=group)
        for label, box, group in shapes
    ]
    put(root / "a.json", dict(shapes=drawn, imageWidth="48", imageHeight="32", **more))
    return read_folder(root).samples[0]


def test_labelme_groups_holes_and_ignored_regions(tmp_path):
    sample = labelme(
        tmp_path,
        ("_background_", (0, 0, 48, 32), None),
        ("box", (2, 2, 22, 22), 0),
        ("_background_", (6, 6, 18, 18), None),
        ("box", (10, 10, 14, 14), 0),
        ("box", (30, 2, 40, 12), None),
        ("__ignore__", (28, 10, 48, 20), None),
    )
    expected = np.zeros((32, 48), np.uint8)
    expected[2:22, 2:22], expected[6:18, 6:18] = 1, 0
    expected[10:14, 10:14] = expected[2:12, 30:40] = 1
    expected[10:20, 28:] = 255
    assert np.array_equal(read_labels(sample), expected)
    assert [x["bbox"] for x in sample["instances"]] == [[2, 2, 22, 22], [30, 2, 40, 12]]


def test_a_shape_without_a_label_is_no_class(tmp_path):
    with pytest.raises(InputError, match=r"Shape 1 in .*a\.json has no label"):
        labelme(tmp_path, (None, (2, 2, 9, 9), None))


def test_labelme_flags_are_tags_unless_there_are_shapes(tmp_path):
    write_images(tmp_path / "flags", "abcde")
    for name, on in zip(
        "abcde", (["box"], ["disc"], ["box", "disc"], [], ["box", "__ignore__"]), strict=True
    ):
        flags = {flag: flag in on for flag in ("__ignore__", "box", "disc")}
        put(tmp_path / f"flags/{name}.json", dict(shapes=[], flags=flags))
    assert foreground(tmp_path / "flags") == TAGS and "e.jpg" in notes(tmp_path / "flags")
    labelme(tmp_path / "both", ("box", (2, 2, 9, 9), None), flags=dict(blurred=True))
    assert "tags are left out" in notes(tmp_path / "both")


def studio_brush(inside):
    """Pack each row as a repeated byte if it is empty, and else as its bytes."""
    bits = f"{4 * inside.size:032b}{7:05b}" + "".join(f"{n - 1:04b}" for n in (3, 4, 8, 16))
    for row in inside.repeat(4, 1) * 255:
        values = row if row.any() else [0]
        bits += f"{not row.any():b}10{len(row) - 1:08b}" + "".join(f"{v:08b}" for v in values)
    return [int(bits[i : i + 8].ljust(8, "0"), 2) for i in range(0, len(bits), 8)]


def test_painted_masks_of_each_tool(tmp_path):
    patch, inside = np.array([[0, 1, 1], [1, 1, 0]], np.uint8), np.zeros((32, 48), int)
    inside[5:7, 9:12] = patch
    Image.fromarray(patch * 255).save(file := io.BytesIO(), "PNG")
    drawn = dict(label="x", shape_type="mask", points=[[9, 5], [12, 7]])
    drawn["mask"] = base64.b64encode(file.getvalue()).decode()
    brush = ("brushlabels", dict(brushlabels=["x"], rle=studio_brush(inside)))
    files = {
        "a.json": dict(shapes=[drawn], imageWidth=48, imageHeight=32),
        "studio.json": [folders.studio_task("a", [brush])],
        "cvat.xml": '<annotations><image name="a.jpg" width="48" height="32"><mask label="x" '
        'rle="1, 4, 1" left="9" top="5" width="3" height="2"/></image></annotations>',
    }
    for name, content in files.items():
        write_images(root := tmp_path / name[:-4], "a")
        put(root / name, content)
        assert np.array_equal(read_labels(read_folder(root).samples[0]), inside), name


def test_turned_boxes_turn_about_each_tools_own_point(tmp_path):
    box = dict(rectanglelabels=["x"], x=50, y=25, width=25, height=12.5, rotation=90)
    files = {
        "studio.json": [folders.studio_task("a", [("rectanglelabels", box)])],
        "cvat.xml": '<annotations><image name="a.jpg"><box label="x" xtl="16" ytl="12" xbr="28" '
        'ybr="16" rotation="90"/></image></annotations>',
    }
    for name, content in files.items():
        write_images(root := tmp_path / name[:-4], "a")
        put(root / name, content)
        assert read_folder(root).samples[0]["instances"][0]["bbox"] == pytest.approx(
            [20, 8, 24, 20]
        )


def split_names(root):
    contents = read_folder(root)
    return {
        split: [s["img_path"][len(str(root)) + 1 :] for s in contents.split(split)]
        for split in ("train", "val")
    }


@pytest.mark.parametrize(
    "paths",
    [
        "path: /elsewhere/set\ntrain: images/val\nval: [images/train]",
        "train: ../images/val\nval: ../images/train\ntest: ../images/test",
        "train: one.txt\nval: images/train",
    ],
)
def test_a_yaml_files_paths_decide_the_splits(paths, tmp_path):
    folders.write_yolo(tmp_path)
    (tmp_path / "data.yaml").unlink()
    put(tmp_path / "parts.yml", f"{paths}\nnames: [box, disc]")
    put(tmp_path / "one.txt", "./images/val/d.jpg")
    write_images(tmp_path / "originals", "x")
    assert split_names(tmp_path) == dict(
        train=["images/val/d.jpg"], val=[f"images/train/{name}.jpg" for name in "abc"]
    )
    assert "originals/x.jpg" in notes(tmp_path)


def test_lists_in_a_folder_and_equal_names_in_two_subsets(tmp_path):
    put(tmp_path / "obj.names", "box")
    for subset in ("one", "two"):
        write_images(tmp_path / subset, "ab")
        put(tmp_path / subset / "a.txt", "0 .5 .5 .2 .2")
    put(tmp_path / "splits/train.txt", "# first\ndata/one/a.jpg\ndata/one/b.jpg\ndata/two/b.jpg")
    put(tmp_path / "splits/val.txt", "data\\two\\a.jpg")
    assert split_names(tmp_path) == dict(
        train=["one/a.jpg", "one/b.jpg", "two/b.jpg"], val=["two/a.jpg"]
    )
    put(tmp_path / "val.txt", "two/b")
    assert "/splits/val.txt and /val.txt list different images" in refusal(tmp_path)
    put(tmp_path / "val.txt", "a")
    assert "could be one/a.jpg or two/a.jpg" in refusal(tmp_path)


@pytest.mark.parametrize(("values", "shape"), [(".45 .45 .55 .55", 2), (".45 .45 2 .55 .55 1", 3)])
def test_a_pose_is_never_a_polygon(values, shape, tmp_path):
    write_images(tmp_path, "a")
    put(tmp_path / "a.txt", f"0 .5 .5 .25 .25 {values}")
    put(tmp_path / "data.yaml", "names: [box]")
    assert "kpt_shape" in refusal(tmp_path)
    put(tmp_path / "data.yaml", f"names: [box]\nkpt_shape: [2, {shape}]")
    (found,) = read_folder(tmp_path).samples[0]["instances"]
    assert found["bbox"] == [18, 12, 30, 20] and "mask" not in found


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [
        ("My tags\n\nimage,box,disc\n,0 or 1,0 or 1\na,1,0\nb,0,1\nc,1,1\nd,0,0", "My tags"),
        ("image,box,disc\na,1,0\nb,0,1\nc,1,1\nd,0,0\nTotal,2,2", "Total"),
        ('sep=;\r\n"image";"box";"disc";;\r\na;TRUE;FALSE;;\r\nb;;x\r\nc;1,0;1,0\r\nd', "sep="),
        ("a,1\nb,2\nc,1 2\nd\ne.jpg,1", "e.jpg"),
    ],
)
def test_rows_that_name_no_image_are_named(text, mentioned, tmp_path):
    folders.write_tags(tmp_path, text)
    assert foreground(tmp_path) == TAGS and mentioned in notes(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,0\nb,1", "does not start with background"),
        ("a,1,0\nb,0,1", "no header"),
        ("image,box,disc\na,1,0\nb,2,1", "Line 3 of /tags.csv must have one 0 or 1"),
        ("image,box,disc\na,1,0\na,0,1", "contradicts"),
        ("a,box\nbb.jpg,disc", "belong to no image: Line 2"),
    ],
)
def test_unclear_tables_are_refused(text, message, tmp_path):
    folders.write_tags(tmp_path, text)
    assert message in refusal(tmp_path)


def test_roboflow_has_a_table_in_each_split(tmp_path):
    for split, rows in (("train", "a.jpg, 1, 0\nb.jpg, 1, 1"), ("valid", "a.jpg, 0, 1")):
        write_images(tmp_path / split, "ab"[: rows.count("jpg")])
        put(tmp_path / split / "_classes.csv", f"filename, box, disc\n{rows}")
    assert foreground(tmp_path) == TAGS
    assert mmcil.check(tmp_path).counts["splits"] == dict(train=2, val=1)


def changed_coco(root, change):
    write_images(root / "images")
    change(content := folders.coco())
    put(root / "annotations/instances.json", content)
    return root


def with_parent(content):
    for category in content["categories"]:
        category["supercategory"] = "things"
    content["categories"].insert(0, dict(id=0, name="things", supercategory="none"))


@pytest.mark.parametrize(
    "change",
    [
        with_parent,
        lambda c: [image.update(width="48", height="32.0") for image in c["images"]],
        lambda c: [image.update(file_name=image["file_name"][0]) for image in c["images"]],
        lambda c: [x.update(segmentation=x["segmentation"][0]) for x in c["annotations"]],
        lambda c: [found.update(iscrowd=1) for found in c["annotations"]],
        lambda c: [found.update(iscrowd="0") for found in c["annotations"]],
    ],
)
def test_coco_files_of_other_tools(change, tmp_path):
    put(tmp_path / "annotations/panoptic/a.png", mask())
    assert foreground(changed_coco(tmp_path, change)) == CLEAN_BOXES
    assert not any(x["ignore_flag"] for s in read_folder(tmp_path).samples for x in s["instances"])
    assert "panoptic/a.png" in notes(tmp_path)


@pytest.mark.parametrize(
    "counts", [[5, 5], [2000, -464], "55", "", [[1536]], "~" * 9, "o" * 40 + "1"]
)
def test_run_lengths_must_fill_the_image(counts, tmp_path):
    runs = dict(size=[32, 48], counts=counts)
    changed_coco(root := tmp_path / "data", lambda c: c["annotations"][0].update(segmentation=runs))
    (fault,) = mmcil.check(root, sheet=tmp_path / "sheet.png").faults
    assert "Annotation 1 in" in fault and "counts" in fault


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "two corners"),
        (lambda x, y, w, h: [x / 48, y / 32, w / 48, h / 32], "shares of the image"),
    ],
)
def test_coco_boxes_in_another_form_are_refused(rewrite, message, tmp_path):
    changed_coco(tmp_path, lambda c: [x.update(bbox=rewrite(*x["bbox"])) for x in c["annotations"]])
    assert f"instances.json are {message}" in refusal(tmp_path)


def test_a_voc_objects_further_shapes_are_named(tmp_path):
    folders.write_voc(tmp_path)
    path = tmp_path / "Annotations/a.xml"
    put(path, path.read_text().replace("</object>", "<polygon/></object>"))
    assert foreground(tmp_path) == CLEAN_BOXES and "with a <polygon>" in notes(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        ",image,box,disc\n0,a,1,0\n1,b,0,1\n2,c,1,1\n3,d,0,0",
        "id,image,tags\n2,a,box\n1,b,disc\n0,c,box disc",
    ],
)
def test_row_numbers_are_no_tags(text, tmp_path):
    folders.write_tags(tmp_path, text)
    assert foreground(tmp_path) == TAGS


def test_names_that_differ_only_in_their_encoding_are_one_class(tmp_path):
    name = "café table"
    spellings = [name, unicodedata.normalize("NFD", name), name.replace(" ", "\xa0")]
    labelme(tmp_path, *((own, (i, i, 9, 9), None) for i, own in enumerate(spellings)))
    assert foreground(tmp_path) == {name: {"images": 1, "boxes": 3}}
    put(tmp_path / "classes.txt", "\n".join(spellings))
    assert "twice" in refusal(tmp_path)


def test_two_class_lists_must_agree_in_what_matters(tmp_path):
    for form in ("yolo", "voc"):
        getattr(folders, f"write_{form}")(tmp_path / form)
        put(tmp_path / form / "more/labels.txt", "disc\nbox")
    assert "/data.yaml and /more/labels.txt disagree" in refusal(tmp_path / "yolo")
    assert foreground(tmp_path / "voc") == CLEAN_BOXES
    put(tmp_path / "voc/more/labels.txt", "disc\nball")
    assert "/classes.txt and /more/labels.txt disagree" in refusal(tmp_path / "voc")


def test_two_readings_must_agree(tmp_path):
    folders.write_voc(tmp_path)
    put(tmp_path / "coco.json", content := folders.coco())
    assert read_folder(tmp_path).format == "COCO JSON" and "They agree" in notes(tmp_path)
    content["annotations"][2]["bbox"][0] += 5
    put(tmp_path / "coco.json", content)
    assert all(
        x in refusal(tmp_path) for x in ("coco.json", "a.xml", "differ for /JPEGImages/b.jpg")
    )


@pytest.mark.parametrize(
    ("form", "image"),
    [("yolo", "images/train/b.jpg"), ("voc", "JPEGImages/b.jpg"), ("labelme", "b.jpg")],
)
def test_labels_without_an_image_are_named(form, image, tmp_path):
    getattr(folders, f"write_{form}")(tmp_path)
    renamed = (tmp_path / image).rename((tmp_path / image).with_stem("other"))
    assert "belong to no image" in refusal(tmp_path) and "other.jpg" in refusal(tmp_path)
    renamed.unlink()
    assert "belong to no image" in notes(tmp_path) and "/b." in notes(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", [dict(image="a.jpg", annotations=[])], "x.json is Create ML's format"),
        ("x.json", dict(items=[], categories={}), "x.json is Datumaro's"),
        ("ann/a.jpg.json", dict(size={}, objects=[]), "Supervisely"),
        ("boxes.csv", "ImageID,LabelName,XMin", "boxes.csv is a table of boxes"),
        ("x.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("x.unknown", "", "not read: x.unknown"),
        ("x.json", "[" * 100_000, "nested too deeply"),
        ("data.yaml", "names: " + "[" * 5000, "cannot be read as YAML"),
        ("a.xml", '<?xml version="1.0" encoding="ANSI"?><annotation/>', "save it as UTF-8"),
        ("a.xml", '<?xml version="1.0" encoding="gbk"?><annotation/>', "save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_formats_and_damaged_files_are_named(name, content, message, tmp_path):
    write_images(tmp_path / "img")
    put(tmp_path / name, content)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize(
    ("pixels", "name", "options", "message"),
    [
        (np.full((32, 48), 4095, np.uint16), "a.png", {}, "nearly black"),
        (np.ones((32, 48), np.float32), "a.tif", {}, "8 bits"),
        (np.ones((32, 48, 3), np.uint8), "a.tif", dict(compression="zstd"), "zstd"),
        (np.ones((1, 1), np.uint8), "a.png", {}, "is 1x1"),
        (np.ones((1, 3000), np.uint8), "a.png", {}, "is 3000x1"),
    ],
)
def test_images_that_training_cannot_use_are_refused(pixels, name, options, message, tmp_path):
    folders.write_tags(tmp_path)
    (tmp_path / "images/a.jpg").unlink()
    Image.fromarray(pixels).save(tmp_path / "images" / name, **options)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize("kind", ["exif", "xmp", "16 bits", "transparent"])
@pytest.mark.parametrize("size", [(32, 48), (33, 35)])
def test_checks_and_pictures_see_what_the_toolboxes_load(kind, size, tmp_path):
    from mmcv.transforms import LoadImageFromFile

    from mmcil.data.images import inspect_image
    from mmcil.data.pictures import open_photo

    noise = np.random.default_rng(0).integers(0, 1 << 16, (*size, 4), np.uint16)
    path, exif = str(tmp_path / ("a.jpg" if kind in ("exif", "xmp") else "a.png")), Image.Exif()
    exif[0x0112] = 6
    turns = dict(exif=dict(exif=exif), xmp=dict(xmp=b'<x tiff:Orientation="6"/>'))
    if kind in turns:
        Image.fromarray(noise[..., :3].astype(np.uint8)).save(path, **turns[kind])
    else:
        cv2.imwrite(path, noise[..., 0] if kind == "16 bits" else noise.astype(np.uint8))
    loaded, facts = LoadImageFromFile()(dict(img_path=path))["img"], inspect_image(path)
    assert (facts.height, facts.width) == loaded.shape[:2] == size[:: -1 if kind == "exif" else 1]
    assert np.array_equal(open_photo(path, 100), loaded[..., ::-1])


@pytest.mark.parametrize("windows", [False, True])
def test_the_reference_exports(windows, shared, tmp_path):
    source = shared / "data/tool_exports"
    for name, right in json.loads((source / "expected.json").read_text()).items():
        if "command" in right:
            continue
        root = shutil.copytree(source / name, tmp_path / name, copy_function=shutil.copyfile)
        if windows:
            folders.as_windows_saves(root)
        try:
            contents = read_folder(root, right.get("flags", [None])[-1])
        except InputError as error:
            word = right.get("refuse") or right["or_refuse"]
            assert word in str(error).replace(str(root), ""), name
            continue
        counts = mmcil.check(root).counts
        assert (counts["images"], foreground(root)) == (right["images"], right["classes"]), name
        assert counts["splits"] == right.get("splits", counts["splits"]), name
        assert right.get("must_mention", "") in notes(root), name
        if "painted_pixels" in right or "ignored_pixels" in right:
            painted = np.bincount(np.ravel([*map(read_labels, contents.samples)]), minlength=256)
            assert painted[255] == right.get("ignored_pixels", 0)
            for label, pixels in right.get("painted_pixels", {}).items():
                assert painted[contents.names.index(label)] == pixels
        if "boxes" in right:
            boxes = [x["bbox"] for sample in contents.samples for x in sample["instances"]]
            np.testing.assert_allclose(boxes, right["boxes"], atol=0.01)
