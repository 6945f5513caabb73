import json
from itertools import islice

import pytest
import support
from PIL import Image
from support import on_tiny_model, write_coco, write_voc07

import mmcil
from mmcil.det.data.catalog import ObjectCatalog
from mmcil.engine.training.sampler import StepSampler
from mmcil.errors import InputError

XML = "Annotations/trainval_00.xml"
JSON = "annotations/instances_train2017.json"


def step_data(name, root, step, loader="train_dataloader"):
    return support.step_data(mmcil.load_config(on_tiny_model(name), data_root=root), step, loader)


def voc_objects(root):
    return step_data("mma/voc07_15-5", root, 0).catalog.objects


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_step_sees_its_own_objects_only(tmp_path):
    root = write_voc07(tmp_path)
    data = step_data("mma/voc07_15-5", root, 1)
    # A difficult object alone does not select an image.
    wanted = [n for n in range(40) if max(n * 3 % 20, (n * 3 + 7) % 20) >= 15]
    assert data.images == wanted
    for position, n in enumerate(wanted):
        own = [c for c in (n * 3 % 20, (n * 3 + 7) % 20) if c >= 15]
        assert data[position]["data_samples"].gt_instances.labels.tolist() == own
    scored = step_data("mma/voc07_10-5", root, 0, "val_dataloader")
    truth = scored[scored.images.index(2)]["data_samples"].instances
    assert [(x["bbox"], x["bbox_label"], x["ignore_flag"]) for x in truth] == [
        ([0, 2, 29, 27], 6, 0),
        ([2, 2, 29, 27], 8, 1),
    ]


def test_coco_classes_are_matched_by_name(tmp_path):
    data = step_data("mma/coco_40-40", write_coco(tmp_path), 1)
    sample = data[data.images.index(5)]["data_samples"]
    assert sample.gt_instances.labels.tolist() == sample.ignored_instances.labels.tolist() == [55]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<name>aeroplane", "<name> AeroPlane\r\n"),
        ("<annotation>", "\ufeff<annotation>"),
        ("<difficult>0</difficult>", "<difficult/>"),
        ("<width>40</width><height>32", "<width>0</width><height>0"),
        ("<xmin>1<", "<xmin>-4.5<"),
    ],
)
def test_ordinary_xml_reads_as_clean(old, new, tmp_path):
    clean = voc_objects(write_voc07(tmp_path))
    edit(tmp_path / XML, old, new)
    assert voc_objects(tmp_path) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("aeroplane", "aeroplan", "Object 1 in .*_00.xml has the unknown class.*'aeroplane'"),
        ("<xmin>8<", "<xmin>35<", "Object 2 in .*_00.xml has a box that ends before"),
        (
            "3</ymin><xmax>30</xmax><ymax>28",
            "50</ymin><xmax>30</xmax><ymax>60",
            "Object 1.*outside",
        ),
        ("<xmin>1</xmin>", "", "Object 1 in .*_00.xml lacks"),
        ("<width>40", "<width>80", "_00.xml is 80x32, but its image is 40x32"),
        ("</annotation>", "", "_00.xml cannot be read as XML"),
    ],
)
def test_a_faulty_annotation_is_named(old, new, message, tmp_path):
    edit(write_voc07(tmp_path) / XML, old, new)
    with pytest.raises(InputError, match=message):
        voc_objects(tmp_path)


def test_a_box_of_no_area_is_left_out_and_named(tmp_path):
    edit(write_voc07(tmp_path) / XML, "<xmin>1<", "<xmin>30<")
    with pytest.warns(
        UserWarning, match="1 objects have no area, and are left out: Object 1 in .*_00.xml"
    ):
        assert len(voc_objects(tmp_path)[0]) == 2


def test_a_missing_mask_matters_only_to_a_mask_head(tmp_path):
    content = json.loads((write_coco(tmp_path) / JSON).read_text())
    content["annotations"][2]["segmentation"] = []
    (tmp_path / JSON).write_text(json.dumps(content))
    cfg = on_tiny_model("mma/coco_40-40")
    cfg.train_dataloader.batch_size = 2
    mmcil.train(cfg, data_root=tmp_path, dry_run=True)
    cfg.model = on_tiny_model("mma/sbd_15-5").model
    with pytest.raises(InputError, match=r"Annotation 2 in .*train2017.json has no mask"):
        mmcil.train(cfg, data_root=tmp_path, dry_run=True)


def test_users_files_read_as_their_clean_twins(shared):
    def objects(folder):
        config = dict(
            type="CocoDataset", ann_file="annotations.json", data_prefix=dict(img="images")
        )
        if "voc" in folder.name:
            config = dict(
                type="XMLDataset", ann_file="train.txt", data_prefix=dict(sub_data_root="")
            )
        names = (folder / "classes.txt").read_text().split()
        catalog = ObjectCatalog(dict(config, data_root=str(folder), metainfo=dict(classes=names)))
        return [[(x["bbox"], names[x["bbox_label"] - 1]) for x in o] for o in catalog.objects]

    for kind in ("voc", "coco"):
        clean = objects(shared / f"data/user_files/clean_{kind}")
        for folder in sorted((shared / "data/user_files").glob(f"{kind}_*")):
            assert objects(folder) == clean, folder.name


def test_batches_keep_tall_and_wide_images_apart(tmp_path):
    root = write_voc07(tmp_path)
    for number in range(0, 40, 3):
        Image.new("RGB", (32, 40)).save(root / f"JPEGImages/trainval_{number:02}.jpg")
        edit(root / f"Annotations/trainval_{number:02}.xml", "<width>40<", "<width>0<")
    data = step_data("joint/voc07", root, 0)
    drawn = [draw.image for draw in islice(StepSampler(data, 4, 0, by_shape=True), 40)]
    assert sorted(drawn) == list(range(40))
    assert sum(len({n % 3 == 0 for n in drawn[i : i + 4]}) == 2 for i in range(0, 40, 4)) == 1
