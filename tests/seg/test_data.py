import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import Probe, on_tiny_model, step_of, write_ade, write_cityscapes, write_pair

import mmcil
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.run.plan import make_plan
from mmcil.errors import InputError
from mmcil.seg.data import StepDataset, mask_classes
from mmcil.seg.data.transforms import CenterSquare, RandomResizedSquare
from mmcil.seg.methods import losses

LIST = "ImageSets/Segmentation/train.txt"
MASK, IMAGE = "SegmentationClass/train_05.png", "JPEGImages/train_05.jpg"


def plan(root, name="mib/voc_15-5", **options):
    cfg = mmcil.load_config(on_tiny_model(name), options, data_root=root)
    return make_plan(Resolver(cfg, Path("unused")))


def dataset(settings, loader):
    return StepDataset(**{k: v for k, v in settings[loader]["dataset"].items() if k != "type"})


def labels_seen(settings, loader):
    data = dataset(settings, loader)
    return torch.stack([data[i]["data_samples"].gt_sem_seg.data for i in range(len(data))])


def training_labels(root):
    np.random.seed(0)
    return labels_seen(plan(root).steps[1].stages[0].settings, "train_dataloader")


@pytest.mark.parametrize("void", ["ignore", "background"])
def test_no_label_of_another_step_reaches_the_loss(voc, tmp_path, monkeypatch, void):
    reached, real = {}, losses.functional.pixel_sums

    def begin(runner):
        reached[step_of(runner)] = set()

    def spy(terms, logits, labels, *args, **kwargs):
        reached[max(reached)].update(labels.unique().tolist())
        return real(terms, logits, labels, *args, **kwargs)

    monkeypatch.setattr(Probe, "calls", {"before_train": begin})
    monkeypatch.setattr(losses.functional, "pixel_sums", spy)
    options = {"custom_hooks": [dict(type="Probe")], "scenario.void": void, "scenario.task": "14-3"}
    mmcil.train(on_tiny_model("mib/voc_15-5"), tmp_path / "run", data_root=voc, options=options)
    always = {0, 255} if void == "ignore" else {0}
    own = [range(1, 15), range(15, 18), range(18, 21)]
    assert list(reached.values()) == [always | set(classes) for classes in own]


def test_evaluation_ignores_future_classes_and_keeps_old_ones(voc):
    first, second = (labels_seen(s.evaluation, "test_dataloader") for s in plan(voc).steps)
    assert {1, 16, 20} <= set(second.unique().tolist())
    assert torch.equal(first, second.masked_fill(second > 15, 255))


def test_ade_gets_a_background_channel_that_is_never_truth(tmp_path):
    last = plan(write_ade(tmp_path), "mib/ade_100-50").steps[1]
    assert last.step.names[:2] == ["background", "wall"]
    trained = labels_seen(last.stages[0].settings, "train_dataloader").unique()
    assert trained[0] == 0
    assert 101 <= trained[1] <= trained[-1] <= 150
    assert labels_seen(last.evaluation, "test_dataloader").min() == 1


def test_without_background_hidden_pixels_are_unlabelled_not_void(tmp_path):
    last = plan(write_cityscapes(tmp_path), "mib/cityscapes_13-6").steps[1]
    assert last.step.names[0] == "road"
    table = dataset(last.stages[0].settings, "train_dataloader").label_table
    assert table[[0, 12, 13, 18, 255]].tolist() == [254, 254, 13, 18, 255]


def test_sbd_masks_join_in_where_present(voc):
    before = plan(voc).steps[1].train_images
    write_pair(voc / "JPEGImages/extra.jpg", voc / "SegmentationClassAug/extra.png", [0, 20])
    (voc / "ImageSets/Segmentation/aug.txt").write_text("extra\ntrain_05\n")
    assert plan(voc).steps[1].train_images == before + 1


def test_concatenated_data_sets_work(voc):
    member = on_tiny_model("mib/voc_15-5").train_dataloader.dataset.to_dict()
    both = dict(_delete_=True, type="ConcatDataset", datasets=[member, {**member, "indices": 10}])
    assert plan(voc, **{"train_dataloader.dataset": both}).protocol["data"]["train_images"] == 50


def edit_list(edit, encoding="utf-8"):
    def apply(root):
        (root / LIST).write_bytes(edit((root / LIST).read_text().split()).encode(encoding))

    return apply


def resave_mask(convert):
    return lambda root: convert(np.array(Image.open(root / MASK))).save(root / MASK)


def with_palette(values):
    image = Image.fromarray(values).convert("P")
    image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    return image


AS_USERS_SAVE = {
    "byte-order mark": edit_list("\n".join, "utf-8-sig"),
    "line ends and blanks": edit_list(lambda names: "\r\n \r\n".join(names) + " \r\n\r\n"),
    "suffixes in the list": edit_list(lambda names: "\n".join(f"{n}.jpg" for n in names)),
    "upper-case list": edit_list(lambda names: "\n".join(names).upper()),
    "repeated lines": edit_list(lambda names: "\n".join(names * 2)),
    "path pairs": edit_list(
        lambda names: "\n".join(f"/JPEGImages/{n}.jpg /m/{n}.png" for n in names)
    ),
    "upper-case suffix": lambda root: (root / IMAGE).rename((root / IMAGE).with_suffix(".JPEG")),
    "palette mask": resave_mask(with_palette),
    "grey as RGB": resave_mask(lambda values: Image.fromarray(values).convert("RGB")),
    "16-bit mask": resave_mask(lambda values: Image.fromarray(values.astype(np.uint16))),
}


@pytest.mark.parametrize("variant", AS_USERS_SAVE)
def test_files_as_users_save_them_read_like_clean_ones(voc, variant):
    clean = training_labels(voc)
    AS_USERS_SAVE[variant](voc)
    assert torch.equal(training_labels(voc), clean)


def rotate_by_exif(root):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(root / IMAGE).copy().save(root / IMAGE, exif=exif)


FAULTS = {
    r"data folder .*VOC2012 does not exist.*--data-root": shutil.rmtree,
    r"train\.txt does not exist": lambda root: (root / LIST).unlink(),
    r"train\.txt is not UTF-8": edit_list("\n".join, "utf-16"),
    r"mask .*train_05\.png is missing": lambda root: (root / MASK).unlink(),
    r"image .*train_05\.jpg is missing": lambda root: (root / IMAGE).unlink(),
    r"train_05\.jpg is corrupt": lambda root: os.truncate(root / IMAGE, 900),
    r"train_05\.png is corrupt": lambda root: (root / MASK).write_text("text"),
    r"train_05\.png is a colour mask": resave_mask(lambda v: with_palette(v).convert("RGB")),
    r"train_05\.png is 20x32, but its image is 40x32": resave_mask(
        lambda v: Image.fromarray(v[:, :20])
    ),
    r"train_05\.png holds the unlisted class id 77": resave_mask(
        lambda v: Image.fromarray(v * 0 + 77)
    ),
    "after its EXIF rotation": rotate_by_exif,
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named_even_after_a_clean_run(voc, message):
    plan(voc)
    FAULTS[message](voc)
    with pytest.raises(InputError, match=message):
        plan(voc)


def test_the_index_reads_only_changed_files_and_writes_nothing_beside_them(voc, monkeypatch):
    files = sorted(voc.rglob("*"))
    before = plan(voc).steps[1]
    read, check = [], mask_classes.checked_mask
    monkeypatch.setattr(mask_classes, "checked_mask", lambda p, i: read.append(p) or check(p, i))
    assert plan(voc).steps[1].identity == before.identity
    assert not read
    stat = (voc / MASK).stat()
    write_pair(voc / IMAGE, voc / MASK, [1])
    os.utime(voc / MASK, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert plan(voc).steps[1].train_images == before.train_images - 1
    assert read == [str(voc / MASK)]
    assert sorted(voc.rglob("*")) == files


def test_other_data_than_the_published_is_announced(voc):
    other = plan(voc)
    assert other.protocol["published_data"] is False
    assert "40 training images where that has 10582" in other.describe()
    same = plan(voc, **{"scenario.published": other.protocol["data"]})
    assert same.protocol["published_data"] is True
    assert "not the published" not in same.describe()


@given(st.integers(8, 120), st.integers(8, 120), st.integers(0, 99))
def test_crops_keep_image_and_labels_aligned(height, width, seed):
    np.random.seed(seed)
    labels = np.zeros((height, width), np.uint8)
    labels[height // 3 :, width // 2 :] = 1
    for crop in (RandomResizedSquare(48), CenterSquare(48)):
        out = crop(dict(img=labels * np.uint8(200), gt_seg_map=labels, seg_fields=["gt_seg_map"]))
        assert out["img"].shape == out["gt_seg_map"].shape == (48, 48)
        assert out["gt_seg_map"][out["img"] == 200].all()
        assert not out["gt_seg_map"][out["img"] == 0].any()
