"""A damaged file never ends in a traceback, and never changes more than its own line says."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import folders
import numpy as np
import pytest
from folders import NAMES, put
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as rle

from mmcil.data.folder import read_folder
from mmcil.data.formats import run_lengths
from mmcil.errors import InputError


def with_lists(root):
    folders.write_masks(root)
    put(root / "splits/train.txt", "a\nb\nc\n")
    put(root / "splits/val.txt", "d\n")


def with_clicks(root):
    folders.write_images(root)
    put(root / "clicks.json", {name: [dict(x=5, y=3, cls="box")] for name in NAMES})


FILES = [
    (with_lists, "splits/train.txt"),
    (with_lists, "splits/val.txt"),
    (with_clicks, "clicks.json"),
    (folders.write_tags, "tags.csv"),
    (folders.write_tags, "classes.txt"),
    (folders.write_coco, "annotations.json"),
    (folders.write_coco, "classes.txt"),
    (folders.write_voc, "Annotations/b.xml"),
    (folders.write_labelme, "b.json"),
    (folders.write_cvat_xml, "annotations.xml"),
    (folders.write_label_studio, "project-1.json"),
    (folders.write_yolo, "labels/train/b.txt"),
    (folders.write_yolo, "data.yaml"),
]


def lines_of(path):
    """Give each field its own line. Numbers stay together, since any is as valid as another."""
    text = path.read_text().replace("><", ">\n<")
    if path.suffix == ".json":
        text = json.dumps(json.loads(text)).replace(', "', ',\n"').replace(", {", ",\n{")
    return [line for line in text.splitlines() if line]


def labels(root):
    """Return each label with its image and split, and what was said of the folder."""
    contents = read_folder(root)
    found = Counter(
        (sample["img_path"], sample["split"], contents.names[c], box)
        for sample in contents.samples
        for c, box in [(x["bbox_label"], tuple(x["bbox"])) for x in sample.get("instances", ())]
        or [(c, n) for c, n in sample["counts"].items()]
    )
    return found, contents.notes


@pytest.mark.parametrize(("write", "name"), FILES)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    damage=st.sampled_from(["drop", "repeat", "swap", "add"]),
    place=st.floats(0, 0.999),
    row=st.sampled_from(["Total,2,2", "Our labels", "7", "0,1", "<x/>", '"x": 1,', "a: b", "é\t;"]),
)
def test_damage_is_refused_or_named_or_harmless(write, name, damage, place, row):
    with tempfile.TemporaryDirectory() as folder:
        write(root := Path(folder))
        before, lines = labels(root)[0], lines_of(root / name)
        at = int(place * len(lines))
        own = lines[at : at + 2]
        changes = dict(drop=own[1:], repeat=own[:1] + own, swap=own[::-1], add=[row, *own])
        lines[at : at + 2] = changes[damage]
        put(root / name, "\n".join(lines))
        try:
            after, notes = labels(root)
        except InputError as error:
            assert folder in str(error)
            return
        # A whole object's line leaves no trace when it goes, but it takes nothing else with it.
        one_object = damage == "drop" and "instances" in read_folder(root).samples[0]
        assert (
            after == before
            or notes
            or (one_object and after < before and (before - after).total() == 1)
        )


@given(st.integers(0, 999), st.floats(0, 1), st.integers(-6, 12), st.integers(-6, 12))
def test_run_lengths_agree_with_whole_images(seed, density, left, top):
    generator = np.random.default_rng(seed)
    first, second = generator.random((2, 90, 7)) < np.array([density, density**8])[:, None, None]
    encoded = [run_lengths.encode(own) for own in (first, second)]
    run_lengths.check_runs(encoded[1])
    assert np.array_equal(rle.decode(run_lengths.without(*encoded)), first & ~second)
    painted = run_lengths.paint(np.full((90, 7), 9, np.uint8), zip(encoded, (1, 2), strict=True))
    assert np.array_equal(painted, np.where(second, 2, np.where(first, 1, 9)))
    patch, (x, y) = run_lengths.patch_of(encoded[1])
    assert (
        patch.sum() == second.sum()
        and (second[y:, x:][: len(patch), : patch.shape[1]] == patch).all()
    )
    canvas = np.zeros((130, 40), bool)
    canvas[top + 6 :, left + 6 :][:90, :7] = first
    moved = run_lengths.encode_patch(first, left, top, 10, 11)
    assert np.array_equal(rle.decode(moved), canvas[6:16, 6:17])
