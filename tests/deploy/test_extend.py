import hashlib
import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
import torch
from folders import put
from mmengine import Config
from PIL import Image
from stock_shapes import NEW, OLD, train_stock, write_folder
from support import run_python

import mmcil
from mmcil.cli import main
from mmcil.compat import old_torch
from mmcil.data.shapes import SHAPES
from mmcil.deploy import segmentor
from mmcil.deploy.extending.recipes import offered
from mmcil.deploy.loading import open_folder
from mmcil.errors import InputError, Rejected

BRIEF = {"train_cfg.max_iters": 3, "optim_wrapper.optimizer.lr": 0.001}


def judged(*arguments, **keys):
    """Return the verdict of a run that may be too short to pass the gate."""
    with suppress(Rejected):
        mmcil.extend(*arguments, **keys)
    return json.loads((arguments[3] / "extension.json").read_text())


def fingerprint(*folders):
    # The stock Runner's log stays open, and receives whatever this process logs.
    files = sorted(p for f in folders for p in f.rglob("*") if p.is_file() and p.suffix != ".log")
    return [(path, hashlib.md5(path.read_bytes()).digest()) for path in files]


@pytest.fixture(scope="module")
def extended(root, stock):
    before = fingerprint(root / "new", root / "stock", root / "val")
    arguments = [*stock, root / "new", "--work-dir", root / "run", "--val", root / "val"]
    assert main(["extend", *map(str, arguments)]) == 0
    assert fingerprint(root / "new", root / "stock", root / "val") == before
    return root / "run"


def test_new_classes_are_learned_and_old_ones_kept(extended):
    summary = json.loads((extended / "extension.json").read_text())
    assert summary["val"]["old_after"] > 0.9 * summary["val"]["old_before"] > 60
    assert min(summary["val"]["new"], summary["new"]) > 55
    assert summary["agreement"] > 95 and summary["compared_on"] == "held-out images"
    assert open_folder(extended / "export").classes == ["background", *SHAPES]


STOCK_PREDICTION = """
import sys, numpy, mmcil.compat
from pathlib import Path
from mmseg.apis import inference_model, init_model
from PIL import Image
export, images, masks = map(Path, sys.argv[1:])
model = init_model(export / "config.py", str(export / "model.pth"), "cpu")
for path in images.iterdir():
    labels = inference_model(model, str(path)).pred_sem_seg.data[0].numpy()
    print((labels != numpy.asarray(Image.open(masks / path.name))).sum(), labels.max())
assert not {"mmcil.seg", "mmcil.engine"} & sys.modules.keys()
assert model.dataset_meta["classes"][-1] == "diamond"
"""


def test_stock_mmseg_predicts_what_mmcil_does(extended, root, tmp_path):
    mmcil.predict(extended, root / "val/images", tmp_path, precision="fp32")
    done = run_python(
        "-c", STOCK_PREDICTION, extended / "export", root / "val/images", tmp_path / "masks"
    )
    assert done.returncode == 0, done.stderr
    differing, highest = np.array([line.split() for line in done.stdout.splitlines()[-20:]], int).T
    assert differing.sum() <= 1 and highest.max() == 6
    assert "mmcil" not in (extended / "export/config.py").read_text()
    assert len(list((tmp_path / "overlays").iterdir())) == 20


@pytest.mark.skipif(not old_torch.MODERN, reason="needs torch 2.6")
def test_onnx_runtime_agrees_at_any_size(extended, root, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    mmcil.export(extended, tmp_path / "export", onnx=True)
    session = onnxruntime.InferenceSession(tmp_path / "export/model.onnx")
    photo = Image.open(next((root / "val/images").iterdir())).resize((91, 70))
    put(tmp_path / "odd.png", np.asarray(photo))
    mmcil.predict(tmp_path / "export", tmp_path / "odd.png", tmp_path / "out", precision="fp32")
    (labels,) = session.run(["labels"], {"image": np.float32(photo).transpose(2, 0, 1)[None]})
    assert (labels[0] == np.asarray(Image.open(tmp_path / "out/masks/odd.png"))).mean() >= 0.999
    assert labels.any()


def test_a_large_image_is_predicted_in_tiles(extended, root, tmp_path, monkeypatch):
    photos = [np.asarray(Image.open(path)) for path in sorted((root / "val/images").iterdir())]
    put(tmp_path / "in/wide.png", np.vstack([np.hstack(photos[:5]), np.hstack(photos[5:10])]))
    put(tmp_path / "in/broken.jpg", "text")
    masks = []
    for out in (tmp_path / "whole", tmp_path / "tiled"):
        with pytest.raises(InputError, match=r"broken\.jpg is corrupt"):
            mmcil.predict(extended, tmp_path / "in", out, precision="fp32")
        masks.append(np.asarray(Image.open(out / "masks/wide.png")))
        for name, value in (("MOST_PIXELS", 100), ("TILE", 96), ("MARGIN", 48)):
            monkeypatch.setattr(segmentor, name, value)
    assert (masks[0] == masks[1]).mean() > 0.999 and masks[0].any()


def test_nothing_of_the_users_is_written_over(extended, root, stock):
    with pytest.raises(InputError, match="holds the images"):
        mmcil.predict(extended, root / "new/images", root / "new")
    with pytest.raises(InputError, match="no record of writing"):
        mmcil.export(extended, root / "stock")
    with pytest.raises(InputError, match="would write into the data folder"):
        mmcil.extend(*stock, root / "new", root / "new/run")
    with pytest.raises(InputError, match="already holds a run"):
        mmcil.extend(*stock, root / "new", extended)
    exported = extended / "export/config.py", extended / "export/model.pth"
    with pytest.raises(InputError, match="would write into the checkpoint"):
        mmcil.extend(*exported, root / "new", extended, resume=True)
    with pytest.raises(InputError, match="would write into --unlabelled"):
        mmcil.extend(*stock, root / "new", root / "val/run", unlabelled=[root / "val"])


def test_a_finished_extension_resumes_to_the_same_summary(extended, root, stock):
    before = json.loads((extended / "extension.json").read_text())
    assert mmcil.extend(*stock, root / "new", extended, val=root / "val", resume=True) == before


def test_the_verdict_has_the_scores_of_stock_inference_and_leads_the_page(extended, root, stock):
    from mmseg.apis import inference_model, init_model

    verdict = json.loads((extended / "extension.json").read_text())
    exported = extended / "export/config.py", extended / "export/model.pth"
    paths = sorted((root / "val/images").iterdir())
    truth = np.array([Image.open(root / "val/masks" / path.name) for path in paths])
    for key, files in (("before", stock), ("after", exported)):
        model = init_model(*map(str, files), "cpu")
        found = np.array(
            [inference_model(model, str(p)).pred_sem_seg.data[0].numpy() for p in paths]
        )
        for label, name in enumerate(OLD, 1):
            ours, theirs = (found == label) & (truth != 255), truth == label
            expected = 100 * (ours & theirs).sum() / (ours | theirs).sum()
            assert verdict["old"][name][key] == pytest.approx(expected, abs=1)
            assert verdict["old"][name]["images"] == theirs.any((1, 2)).sum()
    page = (extended / "report.html").read_text()
    assert page.index("The model was exported.") < page.index("<table") < page.index("<h2>")


def test_an_export_extends_again_and_names_stay_text(extended, tmp_path):
    name = 'x"\'\n{{ fileDirname }} {{$HOME:a}} {{_base_.model}} \\ __import__("os")'
    shapes = [dict(label=name, points=[[5, 5], [30, 5], [30, 30]])]
    put(tmp_path / "data/a.png", np.zeros((64, 64, 3), np.uint8))
    put(tmp_path / "data/a.json", dict(shapes=shapes))
    exported = extended / "export/config.py", extended / "export/model.pth"
    summary = judged(
        *exported, tmp_path / "data", tmp_path / "run", method="few_shot", options=BRIEF
    )
    mmcil.export(tmp_path / "run", tmp_path / "run/export")
    assert (summary["method"], summary["compared_on"]) == ("few_shot", "training images")
    before, after = (open_folder(f).weights for f in (extended, tmp_path / "run"))
    assert all(
        torch.equal(after[key].flatten()[: x.numel()], x.flatten()) for key, x in before.items()
    )
    bias = after["decode_head.conv_seg.bias"].numpy()
    assert bias[7] == pytest.approx(bias[:7].mean() - 2.5, abs=0.1)
    config = Config.fromfile(tmp_path / "run/export/config.py")
    *old, new = config.test_dataloader.dataset.metainfo.classes
    assert (old, new) == (["background", *SHAPES], name.replace("\n", " "))


@pytest.mark.slow
def test_a_model_without_background(root, tmp_path):
    names = ["ground", *OLD]
    stock = train_stock(tmp_path / "no_background", names, [0, 1, 2, 3, 4, 255, 255])
    val = write_folder(tmp_path / "val", [*names, *NEW], range(7), "val", 20)
    summary = mmcil.extend(*stock, root / "new", tmp_path / "run", val=val)
    assert summary["val"]["old_after"] > 0.9 * summary["val"]["old_before"] > 60
    assert summary["val"]["new"] > 55
    assert open_folder(tmp_path / "run/export").classes == [*names, *NEW]


def test_labels_of_old_classes_are_used(stock, tmp_path):
    # This folder calls squares circles, which only its labels can teach.
    folder = write_folder(
        tmp_path / "data", ["background", "Circle", "star"], [0, 1, 1, 0, 0, 2, 0]
    )
    options = {**BRIEF, "train_cfg.max_iters": 100, "method.hooks.fusion": None}
    judged(*stock, folder, tmp_path / "run", options=options)
    record = json.loads((tmp_path / "run/step_1/step.json").read_text())
    circles, squares = record["confusion"][1][1:3]
    assert circles > 5 * squares


@pytest.mark.parametrize("kind", ["points", "scribbles", "tags"])
@pytest.mark.slow
def test_weak_labels_choose_their_method(kind, root, stock, tmp_path):
    shutil.copytree(root / "new/images", tmp_path / "data/images")
    put(tmp_path / "data/classes.txt", "\n".join(["background", *NEW]))
    clicks, rows = {}, []
    for path in sorted((root / "new/masks").iterdir()):
        mask = np.asarray(Image.open(path))
        centres = {
            c: np.median(np.argwhere(mask == c), 0).astype(int) for c in (1, 2) if (mask == c).any()
        }
        clicks[path.stem] = [dict(x=int(x), y=int(y), cls=c) for c, (y, x) in centres.items()]
        rows.append(",".join([path.name, *(NEW[c - 1] for c in centres)]))
        if kind == "scribbles":
            on_line = np.isin(np.arange(64), [y for y, _ in centres.values()])[:, None] & (mask > 0)
            put(tmp_path / "data/scribbles" / path.name, np.where(on_line, mask, np.uint8(255)))
    if kind != "scribbles":
        file, content = (
            ("clicks.json", clicks) if kind == "points" else ("tags.csv", "\n".join(rows))
        )
        put(tmp_path / "data" / file, content)
    options = {"train_cfg.max_iters": 150, "method.hooks.prior": None}
    summary = judged(*stock, tmp_path / "data", tmp_path / "run", val=root / "val", options=options)
    assert summary["method"] == ("wilson" if kind == "tags" else "unlabeled_loss")
    assert summary["new"] > 50 and summary["val"]["new"] > 10
    assert summary["val"]["old_after"] > 0.8 * summary["val"]["old_before"]


@pytest.mark.parametrize("method", ["mib", "ft", "lwf", "ilt", "plop", "ewf"])
def test_other_methods_can_be_chosen(method, root, stock, tmp_path):
    verdict = judged(*stock, root / "new", tmp_path, method=method, options=BRIEF)
    assert verdict["method"] == method and len(verdict["old"]) == 4


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("mma", "choose from: closed_form, ewf"),
        ("wilson", "learns from tags"),
        ("closed_form", "no running sums"),
    ],
)
def test_a_method_that_does_not_fit_is_refused(method, message, root, stock, tmp_path):
    assert "dkd" not in offered("mmseg")
    with pytest.raises(InputError, match=message):
        mmcil.extend(*stock, root / "new", tmp_path, method=method)


def test_a_config_that_does_not_fit_is_refused(root, stock, tmp_path):
    cfg = Config.fromfile(stock[0])
    cfg.model.decode_head.channels = 8
    with pytest.raises(InputError, match="does not fit the config's model"):
        mmcil.extend(cfg, stock[1], root / "new", tmp_path)


def test_a_part_that_stock_lacks_is_imported_and_named(tmp_path, capsys):
    mmcil.train("pifs/shapes", tmp_path / "run", smoke=True)
    mmcil.export(tmp_path / "run/step_1", tmp_path / "export")
    assert "CosineClassifier" in capsys.readouterr().out.splitlines()[-1]
    assert Config.fromfile(tmp_path / "export/config.py").custom_imports.imports == ["mmcil.seg"]
    files = tmp_path / "export/config.py", tmp_path / "export/model.pth"
    folder = write_folder(tmp_path / "data", ["background", "more"], [0, 1, 0, 0, 0, 0, 0], count=9)
    verdict = judged(*files, folder, tmp_path / "again", options=BRIEF)
    assert verdict["train_images"] > 5 and verdict["smoke"]
    for model in ("export", "again"):
        marked = mmcil.export(tmp_path / model, tmp_path / f"marked_{model}")
        assert open_folder(marked).smoke and "smoke run" in capsys.readouterr().out
