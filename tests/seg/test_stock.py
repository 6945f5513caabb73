"""Stock models, keys and tools work with mmcil, or are refused by name."""

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner
from mmseg.apis import inference_model, init_model
from support import (
    CONFIGS,
    PROBED,
    QUICK,
    Probe,
    assert_identical,
    compose,
    step_of,
    weights,
    write_pair,
)

import mmcil
from mmcil.errors import InputError
from mmcil.seg.data.shapes import ShapesDataset

HEAD = dict(_delete_=True, in_channels=32, channels=32, norm_cfg=dict(type="BN"))
SHALLOW = {"model.backbone.depth": 50}
MODELS = {
    "small_r18": {},
    "deeplabv3plus_r101": SHALLOW,
    "pspnet_r101": SHALLOW,
    "upernet_swin_t": {"model.backbone.depths": (1, 1, 1, 1), "model.decode_head.channels": 32},
    "segformer_b0": {},
    "deeplabv3_mobilenetv2": {},
}


@pytest.mark.parametrize("model", MODELS)
def test_shipped_models_learn_two_steps(model, tmp_path, monkeypatch):
    logged = {}
    record = lambda runner: logged.update(runner.message_hub.log_scalars)  # noqa: E731
    monkeypatch.setattr(Probe, "calls", {"after_train": record})
    options = {**PROBED, **MODELS[model]}
    mmcil.train(compose(tmp_path, model=model), tmp_path / "run", options=options, smoke=True)
    classifiers = {k: len(v) for k, v in weights(tmp_path / "run").items() if "conv_seg.bias" in k}
    assert set(classifiers.values()) == {7}
    assert logged["train/loss_kd"].current() > 0
    if model.startswith("pspnet"):
        assert len(classifiers) == 2
        resolved = Config.fromfile(tmp_path / "run/step_1/config.py").model
        expected = dict(type="UnbiasedCrossEntropyLoss", old_classes=5, loss_weight=0.4)
        expected["has_background"] = True
        assert resolved.auxiliary_head.loss_decode == [expected]
        assert logged["train/aux.loss_ce"].current() > 0


def test_stock_keys_take_effect(tmp_path, monkeypatch):
    seen = {}

    def look(runner):
        seen[step_of(runner)] = dict(
            iterations=runner.iter,
            rates={group["initial_lr"] for group in runner.optim_wrapper.optimizer.param_groups},
            validations=len(runner.message_hub.get_scalar("val/all").data[0]),
            class_weight=runner.model.decode_head.loss_decode[0].class_weight.tolist(),
            dice=runner.message_hub.get_scalar("train/decode.loss_dice").current() > 0,
        )

    monkeypatch.setattr(Probe, "calls", {"after_train": look})
    options = {
        **PROBED,
        "scenario.steps": [["star", "circle"], ["square"]],
        "train_cfg": dict(type="IterBasedTrainLoop", max_iters=9, val_interval=3),
        "default_hooks.checkpoint": dict(save_best="mIoU", interval=4, max_keep_ckpts=3),
        "optim_wrapper.paramwise_cfg": dict(custom_keys=dict(decode_head=dict(lr_mult=2))),
        "model.decode_head.loss_decode": [
            dict(type="CrossEntropyLoss", class_weight=[1, 2, 3, 4, 5, 6, 7]),
            dict(type="DiceLoss"),
        ],
        "model.test_cfg": dict(mode="slide", crop_size=(48, 48), stride=(32, 32)),
        "val_evaluator": dict(type="IoUMetric"),
        "vis_backends": [dict(type="LocalVisBackend", scalar_save_file="mine.json")],
    }
    run = mmcil.train("mib/shapes", tmp_path, options=options)
    shared = dict(iterations=9, validations=3, dice=True)
    assert seen[0] == dict(shared, rates={0.1, 0.2}, class_weight=[1, 6, 2])
    assert seen[1] == dict(shared, rates={0.05, 0.1}, class_weight=[1, 6, 2, 3])
    assert run["protocol"]["inference"]["mode"] == "slide"
    for entry in run["steps"]:
        folder = tmp_path / f"step_{entry['step']}"
        assert (folder / "iter_8.pth").exists()
        assert torch.load(next(folder.glob("best_mIoU_*.pth")), weights_only=True)["state_dict"]
        assert list(folder.glob("*/vis_data/mine.json"))
        with_background = np.mean([s for s in entry["per_class"].values() if s is not None])
        assert entry["metrics"]["stock/mIoU"] == pytest.approx(with_background, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"model.decode_head": dict(HEAD, type="DAHead", pam_channels=8)},
            "DAHead.*its own loss_by_feat",
        ),
        ({"model.decode_head": dict(HEAD, type="STDCHead")}, "STDCHead.*its own loss_by_feat"),
        ({"model.type": "CascadeEncoderDecoder"}, "CascadeEncoderDecoder cannot"),
        ({"model.decode_head.out_channels": 1}, "out_channels"),
        (
            {"model.decode_head.loss_decode": dict(type="DiceLoss")},
            "no CrossEntropyLoss for method",
        ),
        ({"model.decode_head.loss_decode": dict(use_sigmoid=True)}, "use_sigmoid"),
        ({"model.decode_head.loss_decode": dict(class_weight=[1, 2])}, "must list 7 weights"),
        ({"optim_wrapper.type": "ApexOptimWrapper"}, "AmpOptimWrapper"),
        ({"auto_scale_lr": dict(enable=True)}, "auto_scale_lr"),
        ({"train_dataloader.batch_sampler": dict(type="X")}, "batch_sampler"),
        ({"default_hooks.checkpoint.max_keep_ckpts": 1}, "max_keep_ckpts"),
        ({"default_hooks.checkpoint.save_best": "mDice"}, "save_best"),
        (
            {"train_dataloader.dataset.pipeline": [dict(type="PackSegInputs")]},
            "needs LoadAnnotations",
        ),
        (
            {"model.decode_head": dict(HEAD, type="ASPPHead"), "train_dataloader.batch_size": 1},
            "two images",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_training(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mmcil.train("mib/shapes", tmp_path / "run", options={**QUICK, **options})
    assert not (tmp_path / "run").exists()


def test_pretrained_weights_are_loaded_only_if_they_fit(quick_run, tmp_path):
    start = dict(
        type="Pretrained", checkpoint=str(quick_run / "step_0/final.pth"), prefix="backbone"
    )
    options = {**QUICK, "model.backbone.init_cfg": start, "model.backbone.frozen_stages": 2}
    mmcil.train("ft/shapes", tmp_path / "fits", options=options, last_step=0)
    key = "backbone.layer2.1.conv2.weight"
    assert_identical(weights(tmp_path / "fits", 0)[key], weights(quick_run, 0)[key])
    with pytest.raises(InputError, match="does not fit the backbone"):
        mmcil.train(
            "ft/shapes", tmp_path / "misfit", options={**options, "model.backbone.depth": 34}
        )


def test_stock_inference_needs_no_teacher(quick_run):
    cfg = Config.fromfile(quick_run / "step_1/config.py")
    cfg.model.teacher.checkpoint = "gone.pth"
    model = init_model(cfg, str(quick_run / "step_1/final.pth"), "cpu")
    result = inference_model(model, np.zeros((50, 70, 3), np.uint8))
    assert result.seg_logits.data.shape == (7, 50, 70)
    assert model.dataset_meta["classes"][-1] == "diamond"


def test_a_whole_stock_config_needs_only_a_scenario_and_a_method(voc, tmp_path):
    (tmp_path / "mine.py").write_text(
        f"""
_base_ = [
    "mmseg::fcn/fcn_r50-d8_4xb4-20k_voc12aug-512x512.py",
    "{CONFIGS}/_base_/methods/mib.py",
]
scenario = dict(task="15-5")
model = dict(
    backbone=dict(depth=18, stem_channels=8, base_channels=8),
    decode_head=dict(in_channels=64, channels=8),
    auxiliary_head=dict(in_channels=32, channels=8),
)
"""
    )
    write_pair(voc / "JPEGImages/extra.jpg", voc / "SegmentationClassAug/extra.png", [0, 20])
    (voc / "ImageSets/Segmentation/aug.txt").write_text("extra")
    options = {
        "data_root": str(voc),
        "train_dataloader.num_workers": 0,
        "val_dataloader.num_workers": 0,
    }
    run = mmcil.train(tmp_path / "mine.py", tmp_path / "run", options=options, smoke=True)
    assert run["protocol"]["data"]["train_images"] == 41
    assert "stock/mIoU" in run["steps"][1]["metrics"]


def test_class_names_stay_text_in_saved_configs(tmp_path):
    name = "it's \"odd\"\n'); raise SystemExit('"
    root = ShapesDataset(split="val").data_root
    dataset = dict(
        _delete_=True,
        type="BaseSegDataset",
        img_suffix=".png",
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        metainfo=dict(classes=["background", *"abcde", name]),
        pipeline=[
            dict(type=step) for step in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")
        ],
    )
    options = {"train_dataloader.dataset": dataset, "val_dataloader.dataset": dict(dataset)}
    mmcil.train("mib/shapes", tmp_path, data_root=root, options=options, smoke=True)
    assert (
        Config.fromfile(tmp_path / "step_1/config.py").val_dataloader.dataset.step.names[-1] == name
    )


def test_stock_configs_load():
    cfg = Config.fromstring("_base_ = ['mmseg::_base_/models/fcn_r50-d8.py']", ".py")
    assert type(init_model(cfg, device="cpu")).__name__ == "EncoderDecoder"


def test_a_resolved_config_gives_the_same_weights_under_a_plain_runner(quick_run, tmp_path):
    cfg = Config.fromfile(quick_run / "step_1/config.py")
    cfg.work_dir = str(tmp_path)
    assert_identical(
        dict(Runner.from_cfg(cfg).train().cpu().state_dict()), dict(weights(quick_run))
    )


def test_mib_parts_work_in_an_otherwise_stock_config(quick_run, tmp_path):
    user, old = mmcil.load_config("mib/shapes", QUICK), str(quick_run / "step_0/final.pth")
    user.model.update(
        type="IncrementalSegmentor",
        teacher=dict(checkpoint=old),
        losses=dict(kd=dict(type="UnbiasedDistillationLoss", old_classes=5)),
    )
    user.model.decode_head.update(
        num_classes=7, loss_decode=dict(type="CrossEntropyLoss", class_weight=None)
    )
    runner = Runner(
        user.model,
        str(tmp_path),
        train_dataloader=dict(user.train_dataloader, sampler=dict(type="DefaultSampler")),
        train_cfg=dict(by_epoch=True, max_epochs=1),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=0)),
        custom_hooks=[
            dict(type="StepTransitionHook", checkpoint=old, init=dict(type="BackgroundInit"))
        ],
        default_scope="mmseg",
        experiment_name="alone",
    )
    rows = runner.train().decode_head.conv_seg.weight.detach().cpu()
    assert_identical(
        rows, weights(quick_run, 0)["decode_head.conv_seg.weight"][[0, 1, 2, 3, 4, 0, 0]]
    )
    assert runner.message_hub.get_scalar("train/loss_kd").current() > 0
