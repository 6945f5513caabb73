import shutil

import numpy as np
import pytest
import torch
from folders import put
from hypothesis import given
from hypothesis import strategies as st
from mmcil.projects.closed_form import Sums
from PIL import Image
from support import results, weights

import mmcil
from mmcil.compat import old_torch
from mmcil.data.shapes import SHAPES, shapes_folder
from mmcil.engine import CARRIED, read_carried
from mmcil.errors import InputError
from mmcil.functional.smoothing import edge_aware

pytest.importorskip("timm")
FEW = {
    "train_dataloader.dataset.indices": 24,
    "val_dataloader.dataset.indices": 6,
    "speed.precision": "fp32",
}


@given(st.integers(1, 600), st.sampled_from([0, 0.5, 1]), st.sampled_from([None, 0.6]))
def test_the_solution_is_ridge_regression_also_with_a_singular_gram_matrix(width, balance, scale):
    random = np.random.default_rng(width)
    features, shares = random.normal(size=(40, width)), random.dirichlet([1, 1, 1], 40)
    sums = Sums.zeros(width, 4)
    for part in (slice(0, 25), slice(25, 40)):
        # The second class arrives later, on the same images.
        for channels, first_sight in (([1] if scale else [0, 1], True), ([2], False)):
            own = {c: torch.tensor(shares[part, c]) for c in channels}
            sums.add(torch.tensor(features[part]), own, first_sight)
    x = np.hstack([np.ones((40, 1)), features])
    padded = np.vstack([x, np.sqrt(0.01 * 40) * np.eye(width + 1)])
    expected = np.linalg.lstsq(padded, np.vstack([shares, np.zeros((width + 1, 3))]), rcond=None)[0]
    expected /= (((x @ expected) * shares).sum(0) / shares.sum(0)) ** balance
    expected[:, 0] *= scale or 1
    found = sums.solve(0.01, balance, scale).numpy()
    np.testing.assert_allclose(found[:3], expected.T, atol=1e-8)
    assert not found[3].any()  # A class without a pixel.


def test_smoothing():
    scores, guide = torch.randn(1, 2, 6, 7).double(), torch.randn(1, 3, 6, 7).double()
    offsets = [(d * i, d * j) for d in (1, 2, 4) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    expected = torch.empty_like(scores)
    for y, x in np.ndindex(6, 7):
        near = [(np.clip(y + i, 0, 5), np.clip(x + j, 0, 6)) for i, j in [*offsets, (0, 0)]]
        likeness = [
            (-(guide[0, :, y, x] - guide[0, :, i, j]).abs().mean() / 0.5).exp() for i, j in near
        ]
        expected[0, :, y, x] = sum(
            w * scores[0, :, i, j] for w, (i, j) in zip(likeness, near, strict=True)
        ) / sum(likeness)
    torch.testing.assert_close(edge_aware(scores, guide, 1, 0.5), expected)


def classifier(folder):
    last = results(folder)["steps"][-1]
    rows = weights(folder, last["step"])["decode_head.conv_seg.weight"]
    return dict(zip(last["per_class"], rows, strict=True))


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    mmcil.train("closed_form/shapes", folder, options={**FEW, "scenario.task": "joint"})
    return folder


def test_any_order_equals_joint_training(joint, tmp_path):
    steps = [["star", "circle"], ["diamond"], ["hexagon", "triangle", "square"]]
    run = mmcil.train("closed_form/shapes", tmp_path, options={**FEW, "scenario.steps": steps})
    assert sum(step["train_images"] for step in run["steps"]) > 24
    torch.testing.assert_close(classifier(tmp_path), classifier(joint), rtol=0, atol=1e-4)
    assert run["steps"][-1]["metrics"]["all"] > 60


def test_old_classes_in_later_images_are_not_learned_as_background(tmp_path):
    options = {**FEW, "train_dataloader.dataset.indices": 60, "scenario.setting": "disjoint"}
    plain = {**options, "method.hooks.ridge.label_old": False}
    runs = [
        mmcil.train("closed_form/shapes", tmp_path / name, options=own)["steps"][-1]["metrics"]
        for name, own in (("default", options), ("plain", plain))
    ]
    assert runs[0]["old"] > runs[1]["old"] + 10 and runs[0]["new"] > runs[1]["new"] - 5


def test_a_changed_backbone_or_lost_sums_are_named(tmp_path):
    with pytest.raises(InputError, match=r"are of the backbone .* Restore model.backbone"):
        options = {**FEW, "later_steps.model.backbone.mirror": False}
        mmcil.train("closed_form/shapes", tmp_path / "a", options=options)
    saved = torch.load(tmp_path / "a/step_0/final.pth")
    del saved["carried"]
    torch.save(saved, tmp_path / "a/step_0/final.pth")
    with pytest.raises(InputError, match="holds no running sums"):
        mmcil.train("closed_form/shapes", tmp_path / "b", options=FEW, base=tmp_path / "a")


def test_an_export_is_extended_from_a_folder_of_renamed_images(joint, tmp_path):
    mmcil.train("closed_form/shapes", tmp_path / "first", options=FEW, last_step=0)
    export = mmcil.export(tmp_path / "first", tmp_path / "export")
    source = shapes_folder("train", None)
    put(tmp_path / "new/train/classes.txt", "\n".join(["background", *list(SHAPES)[4:]]))
    for split, numbers in (("train", range(24)), ("val", range(24, 28))):
        for number in numbers:
            ids = np.asarray(Image.open(f"{source}/masks/train_{number:04}.png"))
            put(tmp_path / f"new/{split}/masks/{number}.png", np.maximum(ids, 4) - 4)
            shutil.copy(
                f"{source}/images/train_{number:04}.png", tmp_path / f"new/{split}/{number}.png"
            )
    files = export / "config.py", export / "model.pth"
    # These images are overlapped, so those that are new to the head show no old class.
    options = {"speed.precision": "fp32", "method.hooks.ridge.label_old": False}
    summary = mmcil.extend(*files, tmp_path / "new", tmp_path / "run", options=options)
    assert summary["method"] == "closed_form"
    torch.testing.assert_close(classifier(tmp_path / "run"), classifier(joint), rtol=0, atol=1e-4)


def test_an_export_holds_what_derives_from_the_images_apart(joint, tmp_path):
    export = mmcil.export(joint, tmp_path / "export")
    saved, sums = torch.load(export / "model.pth"), read_carried(export / "model.pth")
    assert saved.keys() == {"meta", "state_dict"} and sums.keys() == {"closed_form"}
    # The sums are only good for the weights that they were exported with.
    saved["state_dict"]["decode_head.conv_seg.bias"] += 1
    torch.save(saved, export / "other.pth")
    assert read_carried(export / "other.pth") == {}
    # Format 1 also allows them inside the model's file.
    torch.save({**saved, CARRIED: sums}, export / "other.pth")
    assert read_carried(export / "other.pth").keys() == {"closed_form"}
    (export / "private_state.pth").unlink()
    mmcil.predict(export, f"{shapes_folder('train', None)}/images/train_0000.png", tmp_path / "out")
    assert (tmp_path / "out/masks/train_0000.png").exists()


@pytest.mark.skipif(not old_torch.MODERN, reason="needs torch 2.6")
@pytest.mark.slow
def test_onnx(joint, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    mmcil.export(joint, tmp_path / "export", onnx=True, size=(192, 192))
    photo = Image.open(f"{shapes_folder('val', None)}/images/val_0000.png").resize((192, 192))
    put(tmp_path / "a.png", np.asarray(photo))
    mmcil.predict(joint, tmp_path / "a.png", tmp_path / "out", precision="fp32")
    session = onnxruntime.InferenceSession(tmp_path / "export/model.onnx")
    (labels,) = session.run(["labels"], {"image": np.float32(photo).transpose(2, 0, 1)[None]})
    assert (labels[0] == np.asarray(Image.open(tmp_path / "out/masks/a.png"))).mean() >= 0.999
