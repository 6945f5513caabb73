"""Runs each tutorial's commands and programs in order."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import follow, results, run_python

import mmcil

STOCK_DETECTION = """
import json, sys, mmcil.compat
from mmdet.apis import inference_detector, init_detector
model = init_detector("extended/export/config.py", "extended/export/model.pth", device="cpu")
found = inference_detector(model, sys.argv[1]).pred_instances
found = found[found.scores > 0.3]
assert not {"mmcil.det", "mmcil.engine"} & sys.modules.keys()
parts = found.bboxes[:, :2], found.labels + 1, found.scores, found.masks.sum((1, 2))
print(json.dumps([part.tolist() for part in parts]))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_segmentation_tutorial():
    summary = follow("docs/tutorial_segmentor.md")
    assert summary["new"] > 55 and summary["agreement"] > 95


@pytest.mark.slow
def test_the_detection_tutorial_and_stock_mmdet_predicts_the_same():
    from pycocotools import mask as rle

    summary = follow("docs/tutorial_detector.md")
    scores = results("extended")["steps"][1]["metrics"]
    assert scores["box/new"] > 60 and summary["new"] > 5 and summary["agreement"] > 60
    mmcil.predict("extended", "new_shapes/0.png", "exact", precision="fp32")
    ours = json.loads(Path("exact/annotations.json").read_text())["annotations"]
    done = run_python("-c", STOCK_DETECTION, "new_shapes/0.png")
    assert done.returncode == 0, done.stderr
    corners, categories, scores, areas = json.loads(done.stdout.splitlines()[-1])
    assert ours and [x["category_id"] for x in ours] == categories
    np.testing.assert_allclose([x["bbox"][:2] for x in ours], corners, atol=0.02)
    np.testing.assert_allclose([x["score"] for x in ours], scores, atol=1e-3)
    np.testing.assert_allclose([rle.area(x["segmentation"]) for x in ours], areas, atol=1)
