import json
import shutil

import pytest
import torch
from PIL import Image
from support import (
    CONFIGS,
    METHODS,
    PROBED,
    QUICK,
    Probe,
    assert_identical,
    compose,
    on_tiny_model,
    results,
    step_of,
    weights,
    write_ade,
    write_cityscapes,
)

import mmcil
from mmcil.engine.config.resolve import Resolver
from mmcil.errors import InputError, TrainingError


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_leaves_the_documented_files(quick_run):
    run = results(quick_run)
    assert run["format"] == 1
    assert {"precision", "effective_batch", "norm_batch", "background_in_means"} <= run[
        "protocol"
    ].keys()
    first, second = run["steps"]
    assert (first["step"], first["metrics"]["new"], second["new_classes"]) == (
        0,
        None,
        ["star", "diamond"],
    )
    scores = list(second["per_class"].values())
    assert len(scores) == 7
    means = {"old": sum(scores[1:5]) / 4, "new": sum(scores[5:]) / 2, "all": sum(scores[1:]) / 6}
    confusion = torch.tensor(json.loads((quick_run / "step_1/step.json").read_text())["confusion"])
    accuracy = 100 * confusion.diag().sum().item() / confusion.sum().item()
    assert second["metrics"] == pytest.approx({**means, "pixel_accuracy": accuracy})
    for step in (0, 1):
        folder = quick_run / f"step_{step}"
        assert [path.name for path in folder.glob("*.pth")] == ["final.pth"]
        assert (folder / "config.py").exists()
        assert "eta:" in next(folder.glob("2*/*.log")).read_text()
    assert weights(quick_run, 1).keys() == weights(quick_run, 0).keys()


@pytest.mark.parametrize("step", [0, 1])
def test_testing_a_checkpoint_repeats_its_scores(quick_run, tmp_path, step):
    checkpoint = quick_run / f"step_{step}/final.pth"
    mmcil.evaluate(
        quick_run / "run_config.py", checkpoint, out=tmp_path / "scores.json", show_dir=tmp_path
    )
    (entry,) = json.loads((tmp_path / "scores.json").read_text())["steps"]
    assert entry.items() <= results(quick_run)["steps"][step].items()
    assert [Image.open(path).size for path in tmp_path.glob("*.png")] == [(192, 64)] * entry[
        "val_images"
    ]


def test_test_time_augmentation_changes_scores_a_little(quick_run, tmp_path):
    plain = results(quick_run)["steps"][1]["per_class"]["background"]
    scored = mmcil.evaluate(
        "mib/shapes", quick_run / "step_1/final.pth", options=QUICK, tta=True, show_dir=tmp_path
    )
    assert scored["protocol"]["tta"]
    assert 0 < abs(scored["steps"][0]["per_class"]["background"] - plain) < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario.task": "3-3"}, "not the classes of step 1"),
        ({"model.decode_head.channels": 8}, "does not fit"),
    ],
)
def test_testing_with_another_config_is_refused(quick_run, options, message):
    with pytest.raises(InputError, match=message):
        mmcil.evaluate("mib/shapes", quick_run / "step_1/final.pth", options=options)


def test_a_second_run_destroys_nothing(quick_run):
    before = contents(quick_run)
    with pytest.raises(InputError, match=r"already holds a run.*--resume"):
        mmcil.train("ft/shapes", quick_run, options=QUICK)
    assert mmcil.train("mib/shapes", quick_run, options=QUICK, resume=True) == results(quick_run)
    assert contents(quick_run) == before


def test_results_depend_on_the_seed_but_not_on_the_workers(quick_run, tmp_path):
    mmcil.train("mib/shapes", tmp_path / "a", options={**QUICK, "train_dataloader.num_workers": 2})
    assert_identical(weights(tmp_path / "a"), weights(quick_run))
    mmcil.train("mib/shapes", tmp_path / "b", options=QUICK, seed=1, last_step=0)
    assert not torch.equal(
        *(weights(run, 0)["backbone.conv1.weight"] for run in (tmp_path / "b", quick_run))
    )


def test_a_base_step_is_shared_across_methods_and_tasks(quick_run, tmp_path):
    options = {**QUICK, "scenario.task": "4-1"}
    shared = mmcil.train("ft/shapes", tmp_path / "shared", options=options, base=quick_run)
    mmcil.train("ft/shapes", tmp_path / "alone", options=options)
    assert shared["steps"][0] == results(quick_run)["steps"][0]
    assert_identical(weights(tmp_path / "shared", 2), weights(tmp_path / "alone", 2))


def test_step_0s_config_says_nothing_of_later_steps(tmp_path):
    def first_stage(name, task):
        cfg = mmcil.load_config(name, {"scenario.task": task, "scenario.setting": "disjoint"})
        return Resolver(cfg, tmp_path).stages(0)

    assert first_stage("mib/shapes", "4-2") == first_stage("ft/shapes", "4-1")


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"scenario.task": "3-3"}, "scenario.steps"),
        ({"model.decode_head.channels": 8}, "model.decode_head.channels was 32, now 8"),
        ({"randomness.seed": 3}, "randomness.seed"),
        ({"optim_wrapper.optimizer.lr": 1}, "optim_wrapper.optimizer.lr"),
        ({"train_dataloader.dataset.split": "val"}, "data_root.training_images"),
        ({"method.first_step.hooks.ewc.type": "EWCHook"}, "method.first_step.hooks"),
    ],
)
def test_a_base_step_that_differs_is_refused(quick_run, tmp_path, options, key):
    with pytest.raises(InputError, match=f"does not fit this run.*{key}"):
        mmcil.train("mib/shapes", tmp_path / "run", options={**QUICK, **options}, base=quick_run)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario.seting": "disjoint"}, "scenario.seting. Did you mean 'setting'"),
        ({"senario.setting": "disjoint"}, "no effect. Did you mean 'scenario'"),
        ({"method.loses.kd.loss_weight": 1}, "method.loses. Did you mean 'losses'"),
        ({"method.losses.kd.loss_wieght": 1}, "method.losses.kd.loss_wieght. Did you mean"),
        ({"method.losses.dk.loss_weight": 1}, "method.losses.dk is"),
        ({"method.losses.kd.loss_weight": "high"}, "loss_weight.*Give a number"),
        ({"method.supervision.type": "Nothing"}, "method.supervision.type is 'Nothing'"),
        ({"later_steps.optim_wraper.optimizer.lr": 1}, "later_steps.optim_wraper"),
        ({"later_steps.optim_wrapper.optimizer.lrr": 1}, "optim_wrapper of step 1.*lrr"),
        ({"later_steps.param_scheduler.powr": 1}, "param_scheduler of step 1.*powr"),
        ({"speed.precision": "half"}, "speed.precision is 'half'"),
        ({"scenario.background": None, "scenario.task": "5-2"}, "needs a background class"),
        ({"train_dataloader.batch_size": 64}, "fewer than one batch of 64"),
        ({"optim_wrapper.accumulative_counts": 3}, "does not divide"),
        ({"scenario.task": "1-1", "scenario.setting": "disjoint"}, "Step 0 has no training images"),
        ({"load_from": "absent.pth"}, "absent.pth does not exist"),
        (
            {"model.backbone.init_cfg": dict(type="Pretrained", checkpoint="no.pth")},
            "no.pth does not",
        ),
    ],
)
def test_bad_input_stops_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        mmcil.train("mib/shapes", tmp_path / "run", options={**QUICK, **options})
    assert not (tmp_path / "run").exists()


def test_a_mistyped_section_in_a_config_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"key methods\. Did you mean 'method'"):
        mmcil.load_config(compose(tmp_path, extra="methods = dict(init=None)"))


def test_a_non_finite_loss_is_named_and_never_saved(tmp_path):
    options = {
        **QUICK,
        "method.losses.kd.loss_weight": float("1e60"),
        "default_hooks.checkpoint": dict(by_epoch=False, interval=1),
    }
    with pytest.raises(TrainingError, match="The loss loss_kd became inf"):
        mmcil.train("mib/shapes", tmp_path, options=options)
    assert not list((tmp_path / "step_1").glob("*.pth"))
    assert len(results(tmp_path)["steps"]) == 1


def test_stages_hand_their_weights_on(quick_run, tmp_path, monkeypatch):
    passed = []

    def imprint(runner, outputs):
        if not runner.cfg.get("load_from"):
            passed.extend(sample.img_path for sample in outputs)
            runner.model.decode_head.conv_seg.bias.data[-1] = 7

    monkeypatch.setattr(Probe, "calls", {"after_test_iter": imprint})
    frozen = dict(optim_wrapper=dict(optimizer=dict(lr=0)), train_cfg=dict(max_epochs=1))
    options = {
        **QUICK,
        "method.hooks.imprint.type": "Probe",
        "method.stages": dict(imprint=dict(kind="pass"), train=frozen),
    }
    run = mmcil.train("mib/shapes", tmp_path, options=options, base=quick_run)
    assert len(set(passed)) == len(passed) == run["steps"][1]["train_images"]
    assert weights(tmp_path)["decode_head.conv_seg.bias"][-1] == 7


def test_a_run_may_begin_with_a_pass_over_pretrained_features(quick_run, tmp_path):
    start = dict(
        type="Pretrained", checkpoint=str(quick_run / "step_0/final.pth"), prefix="backbone"
    )
    options = {
        **QUICK,
        "model.backbone.init_cfg": start,
        "method.first_step.stages.look.kind": "pass",
    }
    mmcil.train("ft/shapes", tmp_path, options=options, last_step=0)
    assert_identical(*(weights(run, 0)["backbone.conv1.weight"] for run in (tmp_path, quick_run)))


def test_a_holdout_never_opens_the_validation_images(voc, tmp_path):
    for mask in voc.glob("SegmentationClass/val_*"):
        mask.unlink()
    cfg = on_tiny_model("mib/voc_15-5")
    run = mmcil.train(
        cfg, tmp_path / "run", data_root=voc, options={"scenario.holdout": 0.2}, last_step=0
    )
    assert (run["steps"][0]["train_images"], run["steps"][0]["val_images"]) == (32, 8)
    assert run["protocol"]["scored_on"] == "held-out training images"


def test_speed_keys_do_not_change_the_result(tmp_path, monkeypatch):
    first_losses = []

    def record(runner):
        if step_of(runner) == 1:
            first_losses.append(runner.message_hub.get_scalar("train/loss").data[0])

    monkeypatch.setattr(Probe, "calls", {"after_train": record})
    keys = ("channels_last", "fold_teacher", "fused_optimizer", "cpu_convolutions")
    for on in (True, False):
        options = {
            **PROBED,
            "train_cfg.max_epochs": 1,
            "speed": dict(dict.fromkeys(keys, on), precision="fp32"),
        }
        mmcil.train("mib/shapes", tmp_path / str(on), options=options)
    assert first_losses[0] == pytest.approx(first_losses[1], rel=1e-3)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "joint"])
def test_every_method_runs_voc_15_1(method, voc, tmp_path):
    run = mmcil.train(
        on_tiny_model(f"{method}/voc_15-1"), tmp_path / "run", data_root=voc, smoke=True
    )
    assert [len(entry["per_class"]) for entry in run["steps"]] == [16, 17, 18, 19, 20, 21]
    assert (run["protocol"]["smoke"], run["protocol"]["method"]) == (True, method)


@pytest.mark.parametrize(
    ("name", "write", "channels"),
    [
        ("mib/ade_100-50", write_ade, [101, 151]),
        ("mib/cityscapes_13-6", write_cityscapes, [13, 19]),
    ],
)
def test_other_data_sets_run(name, write, channels, tmp_path):
    cfg, root = on_tiny_model(name), write(tmp_path / "data")
    run = mmcil.train(cfg, tmp_path / "run", data_root=root, smoke=True)
    assert [len(entry["per_class"]) for entry in run["steps"]] == channels
    again = mmcil.evaluate(cfg, tmp_path / "run/step_1/final.pth", data_root=root)
    assert again["steps"][0]["per_class"] == run["steps"][1]["per_class"]


def test_a_newer_format_is_refused(quick_run, tmp_path):
    copy = shutil.copytree(quick_run, tmp_path / "copy")
    (copy / "run.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"run\.json has format 2"):
        mmcil.train("mib/shapes", copy, options=QUICK, resume=True)


def test_the_tutorials_method_runs(quick_run, tmp_path, monkeypatch):
    page = (CONFIGS.parent / "docs/new_method.md").read_text()
    module, config = (block.split("```")[0] for block in page.split("```python\n")[1:3])
    assert len((module + config).splitlines()) < 50
    (tmp_path / "confident_kd.py").write_text(module)
    (tmp_path / "mine.py").write_text(config.replace('"configs/', f'"{CONFIGS}/'))
    monkeypatch.syspath_prepend(tmp_path)
    run = mmcil.train(tmp_path / "mine.py", tmp_path / "run", options=QUICK, base=quick_run)
    assert run["protocol"]["method"] == "confident_kd"
    assert not torch.equal(
        *(weights(f)["backbone.conv1.weight"] for f in (tmp_path / "run", quick_run))
    )


@pytest.mark.slow
def test_the_published_model_smokes_on_real_images(shared, tmp_path):
    root = shared / "data/VOCdevkit/VOC2012"
    run = mmcil.train("mib/voc_15-5", tmp_path, data_root=root, smoke=True)
    again = mmcil.evaluate("mib/voc_15-5", tmp_path / "step_1/final.pth", data_root=root)
    assert again["steps"][0]["per_class"] == run["steps"][1]["per_class"]
