import hashlib
import pickle
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import scipy.io
from PIL import Image
from support import (
    on_tiny_model,
    write_ade,
    write_coco,
    write_coco_stuff,
    write_pair,
    write_voc,
    write_voc07,
)

import mmcil
from mmcil.cli import main
from mmcil.det.data.catalog import ObjectCatalog
from mmcil.engine.config.resolve import open_task
from mmcil.errors import InputError
from mmcil.prepare import ade, coco, embeddings, prepare_ade, prepare_voc, voc, voc07
from mmcil.prepare.archives import Archive

SBD_LABELS = np.tile(np.uint8([0, 20]), (32, 20))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Small archives in the published layouts, on a loopback server that stands for each host."""
    source, folder = tmp_path / "source", tmp_path / "served"
    root = write_voc(source / "VOCdevkit/VOC2012")
    write_pair(root / "JPEGImages/extra.jpg", source / "unused.png", [0])
    for kind in ("cls", "inst"):
        (source / "benchmark_RELEASE/dataset" / kind).mkdir(parents=True)
    for name in ("extra", "train_00", "val_00"):
        content = {"GTcls": {"Segmentation": SBD_LABELS, "CategoriesPresent": [20]}}
        scipy.io.savemat(source / f"benchmark_RELEASE/dataset/cls/{name}.mat", content)
        content = {"GTinst": {"Segmentation": SBD_LABELS // 20, "Categories": [20]}}
        scipy.io.savemat(source / f"benchmark_RELEASE/dataset/inst/{name}.mat", content)
    for split, names in (("train", "extra\nval_00\n"), ("val", "train_00\n")):
        (source / f"benchmark_RELEASE/dataset/{split}.txt").write_text(names)
    write_ade(source / ade.FOLDER)
    folder.mkdir()
    with tarfile.open(folder / voc.VOC.name, "w") as archive:
        archive.add(source / "VOCdevkit", "VOCdevkit")
    with tarfile.open(folder / voc.SBD.name, "w:gz") as archive:
        archive.add(source / "benchmark_RELEASE", "benchmark_RELEASE")
    shutil.make_archive(folder / ade.FOLDER, "zip", source, ade.FOLDER)

    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for module, key in ((voc, "VOC"), (voc, "SBD"), (ade, "ADE")):
        name = getattr(module, key).name
        checksum = hashlib.md5((folder / name).read_bytes()).hexdigest()
        monkeypatch.setattr(
            module, key, Archive(f"http://127.0.0.1:{server.server_port}/{name}", name, checksum)
        )
    monkeypatch.setattr(voc, "PUBLISHED_COUNTS", {"train": 40, "aug": 1, "val": 10})
    monkeypatch.setattr(ade, "PUBLISHED_COUNTS", {"training": 60, "validation": 10})
    yield folder
    server.shutdown()
    server.server_close()


def test_voc_is_downloaded_converted_and_ready_to_train(served, tmp_path):
    assert main(["prepare", "voc", "--out", str(tmp_path / "data")]) == 0
    root = tmp_path / "data/VOCdevkit/VOC2012"
    assert (root / "ImageSets/Segmentation/aug.txt").read_text() == "extra\n"
    assert np.array_equal(Image.open(root / "SegmentationClassAug/extra.png"), SBD_LABELS)
    planned = mmcil.train(on_tiny_model("mib/voc_15-5"), data_root=root, dry_run=True)
    assert planned["protocol"]["data"]["train_images"] == 41


def test_sbd_can_be_added_later_from_a_renamed_archive(served, tmp_path):
    root = prepare_voc(tmp_path / "data", archives=[served], sbd=False)
    assert not (root / "SegmentationClassAug").exists()
    prepare_voc(tmp_path / "data", archives=[(served / voc.SBD.name).rename(tmp_path / "sbd.tgz")])
    assert (root / "SegmentationClassAug/extra.png").exists()
    assert not (tmp_path / "data/downloads").exists()


def test_ade_is_downloaded_and_counted(served, tmp_path):
    root = prepare_ade(tmp_path / "data")
    next(root.glob("annotations/training/*")).unlink()
    with pytest.raises(InputError, match="59 training images, not 60"):
        prepare_ade(tmp_path / "data")


def test_a_wrong_or_cut_archive_leaves_no_data_set(served, tmp_path):
    path = served / voc.VOC.name
    path.write_bytes(path.read_bytes()[:30_001])
    with pytest.raises(InputError, match="published checksum"):
        prepare_voc(tmp_path / "data")
    with pytest.raises(InputError, match="is damaged"):
        prepare_voc(tmp_path / "data", verify=False)
    assert not (tmp_path / "data/VOCdevkit/VOC2012").exists()


def test_a_failed_download_names_the_way_around(served, tmp_path):
    (served / voc.VOC.name).unlink()
    with pytest.raises(InputError, match=r"Cannot download.*--archives"):
        prepare_voc(tmp_path / "data")


def test_an_archive_cannot_write_outside_the_data_set(served, tmp_path):
    with tarfile.open(served / voc.VOC.name, "a") as archive:
        archive.add(tmp_path / "source/unused.png", "VOCdevkit/VOC2012/../../escaped.png")
    prepare_voc(tmp_path / "data", archives=[served], verify=False)
    assert not list(tmp_path.rglob("escaped.png"))


def test_sbd_brings_its_objects_and_its_own_splits(served, tmp_path, monkeypatch):
    monkeypatch.setattr(voc, "SBD_COUNTS", {"train": 2, "val": 1})
    assert main(["prepare", "sbd", "--out", str(tmp_path / "data")]) == 0
    open_task({"default_scope": "mmdet"})
    root = str(tmp_path / "data/VOCdevkit/VOC2012")
    catalog = ObjectCatalog(dict(type="VOCInstanceDataset", split="train", data_root=root))
    assert catalog.names == ["extra", "val_00"]
    assert [(x["bbox"], x["bbox_label"]) for x in catalog.objects[0]] == [([1, 0, 40, 32], 20)]


def test_voc07_joins_its_two_archives(tmp_path, monkeypatch):
    source = write_voc07(tmp_path / "VOCdevkit/VOC2007")
    for part, folders in zip(
        voc07.PARTS, (["JPEGImages"], ["Annotations", "ImageSets"]), strict=True
    ):
        with tarfile.open(tmp_path / part.name, "w") as archive:
            for folder in folders:
                archive.add(source / folder, f"VOCdevkit/VOC2007/{folder}")
    root = voc07.prepare_voc07(tmp_path / "data", [tmp_path], verify=False)
    with pytest.raises(InputError, match="40 trainval images, not 5011"):
        voc07.prepare_voc07(tmp_path / "data")
    assert mmcil.train("mma/voc07_15-5", data_root=root, dry_run=True)["protocol"]["data"]


def test_coco_and_its_pixel_maps_share_their_image_archives(tmp_path, monkeypatch):
    objects, maps = write_coco(tmp_path / "objects"), write_coco_stuff(tmp_path / "maps")
    for split in coco.IMAGES:
        shutil.make_archive(tmp_path / split, "zip", objects, split)
    shutil.make_archive(tmp_path / coco.OBJECTS.name[:-4], "zip", objects, "annotations")
    shutil.make_archive(tmp_path / coco.PIXEL_MAPS.name[:-4], "zip", maps / "annotations")
    for name in ("coco", "cocostuff"):
        place = ["--out", str(tmp_path / "data"), "--archives", str(tmp_path)]
        assert main(["prepare", name, *place, "--no-verify"]) == 0
    for source, root in ((objects, "coco"), (maps, "coco_stuff")):
        files = [
            sorted(path.relative_to(folder) for path in folder.rglob("*"))
            for folder in (source, tmp_path / "data" / root)
        ]
        assert files[0] == files[1]


class Runs:
    def __reduce__(self):
        return print, ("ran",)


def test_word_vectors_are_joined_and_none_of_their_code_runs(tmp_path, capsys):
    for number, file in enumerate(embeddings.FILES.values()):
        rows = np.arange(21 if "voc" in file.name else 182)[:, None] + np.full(2, 1000.0 * number)
        (tmp_path / file.name).write_bytes(pickle.dumps(rows, protocol=3))
    with pytest.raises(InputError, match="published checksum"):
        embeddings.prepare_embeddings(tmp_path / "data", [tmp_path])
    root = embeddings.prepare_embeddings(tmp_path / "data", [tmp_path], verify=False)
    with np.load(root / "cocostuff.npz") as saved:
        table = dict(zip(saved["names"], saved["vectors"].tolist(), strict=True))
    assert (table["background"], table["cow"]) == ([0, 0, 1000, 1000], [2020, 2020, 3020, 3020])
    (tmp_path / file.name).write_bytes(pickle.dumps(Runs()))
    with pytest.raises(InputError, match=r"would run builtins\.print"):
        embeddings.prepare_embeddings(tmp_path / "data", [tmp_path], verify=False)
    assert "ran" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "inside", "prepared"),
    [
        (
            "points",
            "data/pascal2012_trainval_main.json",
            "whats_the_point/pascal2012_trainval_main.json",
        ),
        ("scribbles", "scribble_annotation/pascal_2012/a.xml", "scribblesup/pascal_2012/a.xml"),
        ("ade_points", "maps/ADE_train_1.npy", "ade_points/ADE_train_1.npy"),
    ],
)
def test_weak_annotations_are_unpacked(name, inside, prepared, tmp_path):
    with zipfile.ZipFile(tmp_path / "given.zip", "w") as archive:
        archive.writestr(inside, "wanted")
        archive.writestr("pascal_context/a.xml", "unwanted")
    assert (
        main(["prepare", name, "--out", str(tmp_path), "--archives", str(tmp_path / "given.zip")])
        == 0
    )
    assert [path.read_text() for path in (tmp_path / prepared).parent.iterdir()] == ["wanted"]
