"""``extend`` with further images, its gate, and its ways of running."""

import json
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from folders import put
from PIL import Image
from stock_shapes import NEW, OLD, write_folder
from support import Crash, Probe, assert_identical, is_locked, torchrun, weights

import mmcil
from mmcil.cli import main
from mmcil.data.shapes import shapes_folder
from mmcil.deploy.extending.labeller import features
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.extending.synthesis import inversion
from mmcil.deploy.loading import open_folder
from mmcil.errors import InputError

FIXED = {"train_cfg.max_iters": 200, "optim_wrapper.optimizer.lr": 0.0045}
NEW_ONLY = [0, 0, 0, 0, 0, 1, 2]


@pytest.fixture(scope="module")
def few(root):
    """A folder of new shapes, in which the old ones have been painted over."""
    folder = write_folder(root / "few", ["background", *NEW], NEW_ONLY, count=40, shows=(5, 6))
    for path in (folder / "images").iterdir():
        ids = np.asarray(Image.open(f"{shapes_folder('train', None)}/masks/{path.name}"))
        pixels = np.array(Image.open(path))
        pixels[np.isin(ids, (1, 2, 3, 4))] = np.median(pixels[ids == 0], 0)
        put(path, pixels)
    return folder


@pytest.fixture(scope="module")
def photos(root):
    return write_folder(root / "photos", ["background"], [0] * 7, first=40, count=140) / "images"


def verdict_of(work_dir):
    return json.loads((work_dir / "extension.json").read_text())


def listed(work_dir, labels, name="train"):
    return json.loads((work_dir / f"prepared/{labels}/{name}.json").read_text())["samples"]


def true_score(work_dir, root, names):
    mmcil.predict(work_dir / "export", root / "val/images", work_dir / "out", overlays=False)
    masks = [sorted((folder / "masks").iterdir()) for folder in (root / "val", work_dir / "out")]
    truth, found = (np.array([*map(Image.open, paths)]) for paths in masks)
    labels = [["background", *OLD, *NEW].index(name) for name in names]
    return np.mean(
        [100 * (truth[found == c] == c).sum() / ((truth == c) | (found == c)).sum() for c in labels]
    )


def test_from_the_folder_alone_old_classes_are_synthesised_and_not_claimed(
    few, root, stock, tmp_path
):
    verdict = mmcil.extend(*stock, few, tmp_path, options=FIXED)
    assert len(verdict["not_measured"]) >= 3 and verdict["synthesised_agreement"] > 70
    assert true_score(tmp_path, root, OLD) > 65 and true_score(tmp_path, root, NEW) > 40
    trained = open_folder(tmp_path / "given")
    network, load = trained.fast_network(), trained.loader()
    tiles = [tmp_path / f"prepared/synthesised/tile_{number}.png" for number in range(4)]
    assert [trained.run(network, load(str(tile)))[32, 32] for tile in tiles] == [1, 2, 3, 4]


@pytest.mark.slow
def test_without_the_labellers_weights_the_model_labels_the_images(
    few, photos, root, stock, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "no_models"))
    run = tmp_path / "run"
    verdict = mmcil.extend(*stock, few, run, unlabelled=[photos, few / "images"])
    printed = capsys.readouterr()
    assert "the model labels the images itself" in printed.err and "are copies" in printed.out
    assert not verdict["not_measured"] and verdict["agreement"] > 90
    assert true_score(run, root, OLD) > 70 and true_score(run, root, NEW) > 55
    own = {"train": set(), "held_out": set()}
    for name, paths in own.items():
        paths.update(sample["img_path"] for sample in listed(run, "labels_from_round_1", name))
    assert not own["train"] & own["held_out"]
    marked = [x for x in listed(run, "labels_from_round_1") if {5, 6} & {*x["counts"]}]
    assert sum(str(photos) in sample["img_path"] for sample in marked) > 20


@pytest.mark.parametrize("useful", [True, False])
def test_the_labeller_is_used_only_while_it_beats_the_model(
    useful, few, photos, stock, tmp_path, monkeypatch
):
    def stand_in(self, path):
        ids = np.array(Image.open(f"{shapes_folder('train', None)}/masks/{path[-14:]}"))
        told = torch.nn.functional.one_hot(torch.from_numpy(ids).long(), 7).permute(2, 0, 1)
        return useful * told.float() + 0.05 * torch.randn(told.shape)

    monkeypatch.setattr(features.FeatureStore, "__call__", stand_in)
    monkeypatch.setattr(features.FeatureStore, "network", SimpleNamespace())
    old = write_folder(
        tmp_path / "old", ["background", *OLD], [0, 1, 2, 3, 4, 0, 0], first=140, count=170
    )
    run, options = tmp_path / "run", {**FIXED, "train_cfg.max_iters": 100}
    verdict = mmcil.extend(*stock, few, run, unlabelled=photos, old=old, options=options)
    assert any("The model itself marked" in note for note in verdict["notes"]) != useful
    earlier = [x for x in listed(run, "labels") if str(old) in x["img_path"]]
    truth = [
        Image.open(f"{shapes_folder('train', None)}/masks/{x['img_path'][-14:]}") for x in earlier
    ]
    truth, completed = np.array(truth), np.array([Image.open(x["seg_map_path"]) for x in earlier])
    assert (completed == truth)[np.isin(truth, (1, 2, 3, 4))].all()
    assert ((completed == truth)[truth > 4].mean() > 0.9) == useful


def test_more_examples_raise_a_known_class(root, stock, tmp_path):
    names, config, checkpoint = ["background", *OLD], stock[0], tmp_path / "weak.pth"
    saved = mmcil.compat.read_checkpoint(stock[1])
    saved["state_dict"]["decode_head.conv_seg.bias"][1] -= 5
    torch.save({key: saved[key] for key in ("meta", "state_dict")}, checkpoint)
    folder = write_folder(tmp_path / "more", names[:2], [0, 1, 0, 0, 0, 0, 0], shows=(1,))
    verdict = mmcil.extend(
        config, checkpoint, folder, tmp_path / "run", val=root / "val", options=FIXED
    )
    changes = [verdict["old"][name]["change"] for name in OLD]
    assert changes[0] > 15 and np.mean(changes[1:]) > -2
    assert verdict["known"][OLD[0]]["after"] > verdict["known"][OLD[0]]["before"] + 15
    assert open_folder(tmp_path / "run/export").classes == names


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("optim_wrapper.optimizer.lr=1", "fell by"),
        ("optim_wrapper.optimizer.lr=1e30", "finite"),
        ("optim_wrapper.optimizer.lr=1e-12", "learned nothing"),
    ],
)
def test_a_ruined_model_is_kept_but_not_exported(option, reason, root, stock, tmp_path, capsys):
    arguments = [*stock, root / "new", "--work-dir", tmp_path, "--cfg-options", option]
    assert main(["extend", *map(str, arguments), "train_cfg.max_iters=20"]) == 3
    assert reason in capsys.readouterr().err and not (tmp_path / "export").exists()
    assert not verdict_of(tmp_path)["exported"]
    assert (tmp_path / "step_1/final.pth").exists() == (reason != "finite")


SHORT = {"train_cfg.max_iters": 80, "custom_hooks": [dict(type="Probe")]}


@pytest.fixture(scope="module")
def whole(few, root, stock):
    mmcil.extend(*stock, few, root / "whole", options=SHORT)
    return root / "whole"


def test_the_runs_config_repeats_it(whole, tmp_path):
    mmcil.train(whole / "run_config.py", tmp_path)
    assert_identical(weights(tmp_path), weights(whole))
    assert len(list(whole.glob("step_1/round_1_*"))) >= 3 and not list(whole.glob("step_1/*/*.pth"))


def test_every_stage_resumes(whole, few, stock, tmp_path, monkeypatch):
    def crash_on(calls, work):
        count = iter(range(10**6))

        def crashing(*arguments, **keys):
            if next(count) in calls:
                raise Crash
            return work(*arguments, **keys)

        return crashing

    monkeypatch.setattr(inversion, "synthesise", crash_on([1], inversion.synthesise))
    monkeypatch.setattr(Probe, "calls", {"before_train": crash_on([1, 4], lambda runner: None)})
    for _ in range(3):
        with pytest.raises(Crash):
            mmcil.extend(*stock, few, tmp_path, options=SHORT, resume=True)
    with pytest.raises(InputError, match="because --seed changed"):
        mmcil.extend(*stock, few, tmp_path, options=SHORT, resume=True, seed=1)
    assert mmcil.extend(*stock, few, tmp_path, options=SHORT, resume=True) == verdict_of(whole)
    assert_identical(weights(tmp_path), weights(whole))


def test_max_drop_withdraws_the_export(root, stock, tmp_path):
    arguments = [*stock, root / "new", "--work-dir", tmp_path, "--resume", "--val", root / "val"]
    options = ["--cfg-options", "train_cfg.max_iters=60", "optim_wrapper.optimizer.lr=0.0045"]
    command = ["extend", *map(str, arguments), "--method", "mib", *options]
    assert main(command) == 0
    drop = -min(own["change"] for own in verdict_of(tmp_path)["old"].values())
    for limit, status in ((drop - 0.01, 3), (drop + 0.01, 0)):
        assert main([*command, "--max-drop", str(limit)]) == status
        assert (tmp_path / "export/model.pth").exists() == (status == 0)


def test_the_work_folder_stays_locked_and_the_users_files_stay(root, stock, tmp_path, monkeypatch):
    locked, announce = [], Progress.begin
    theirs = [put(tmp_path / name, "mine") for name in ("held_out/a.png", "report.html")]
    monkeypatch.setattr(
        Progress, "begin", lambda *given: (locked.append(is_locked(tmp_path)), announce(*given))
    )
    command = partial(
        mmcil.extend, *stock, root / "new", tmp_path, options={"train_cfg.max_iters": 2}
    )
    command()
    assert len(locked) > 4 and all(locked) and not is_locked(tmp_path)
    theirs.append(put(tmp_path / "export/config.py", "mine"))
    assert command(resume=True)["exported"]
    (tmp_path / "export/model.pth").unlink()
    with pytest.raises(InputError, match=r"config\.py has changed"):
        command(resume=True)
    assert all(path.read_text() == "mine" for path in theirs)


@pytest.mark.slow
def test_two_processes(few, root, stock, tmp_path):
    arguments = [*stock, few, "--work-dir", tmp_path, "--launcher", "pytorch", "--cfg-options"]
    done = torchrun("-m", "mmcil", "extend", *arguments, "train_cfg.max_iters=100")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The model was exported.") == 1
    assert true_score(tmp_path, root, OLD) > 65 and true_score(tmp_path, root, NEW) > 30


def test_bad_further_images_stop_before_anything_is_written(root, stock, tmp_path):
    shutil.copytree(root / "val/images", tmp_path / "photos")
    put(tmp_path / "photos/broken.jpg", "text")
    strange = write_folder(tmp_path / "old", ["background", "cow"], [0, 1, 1, 1, 1, 0, 0], count=3)
    for keys, message in (
        (dict(unlabelled=tmp_path / "photos"), r"broken\.jpg is corrupt"),
        (dict(unlabelled=tmp_path / "absent"), "absent does not exist"),
        (dict(old=strange), "labels none of the model's classes"),
        (dict(max_drop=-1), "--max-drop is -1"),
        (dict(options={"optim_wrapper.optimizer.lrr": 1}), "lrr"),
    ):
        with pytest.raises(InputError, match=message):
            mmcil.extend(*stock, root / "new", tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()
