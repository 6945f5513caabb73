"""What OpenMMLab users write in a config works, or is refused with the way to write it."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CONFIGS, QUICK, as_arguments, results, step_data

import mmcil
from mmcil.cli import main
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.training.sampler import StepSampler
from mmcil.errors import InputError

FRAGMENTS = [f"mmcil::_base_/{x}.py" for x in ("scenarios/shapes", "methods/mib", "seg_runtime")]
OLD_STYLE = "mmseg::mobilenet_v3/mobilenet-v3-d8-scratch-s_lraspp_4xb4-320k_cityscapes-512x1024.py"
NEW_RUNTIME = """
from mmengine.hooks import CheckpointHook, LoggerHook

default_scope = None
default_hooks = dict(logger=dict(type=LoggerHook), checkpoint=dict(type=CheckpointHook))
"""
NEW_STYLE = """
from mmengine.config import read_base
from mmcv.transforms import LoadImageFromFile, RandomFlip
from mmengine.optim import AmpOptimWrapper
from mmseg.datasets.transforms import LoadAnnotations, PackSegInputs
from mmseg.models import EncoderDecoder, FCNHead, ResNet, SegDataPreProcessor
from torch.nn import BatchNorm2d
from torch.optim import SGD

with read_base():
    from .runtime import *

model = dict(
    type=EncoderDecoder,
    data_preprocessor=dict(type=SegDataPreProcessor, size=(64, 64)),
    backbone=dict(type=ResNet, depth=18, base_channels=16, stem_channels=16),
    decode_head=dict(type=FCNHead, in_channels=128, channels=8, norm_cfg=dict(type=BatchNorm2d)),
)
optim_wrapper = dict(type=AmpOptimWrapper, optimizer=dict(type=SGD, lr=0.01))
train_cfg = dict(max_epochs=1)
pipeline = [dict(type=LoadImageFromFile), dict(type=LoadAnnotations), dict(type=PackSegInputs)]
shapes = dict(type="ShapesDataset", pipeline=pipeline)
train_dataloader = dict(batch_size=2, dataset=dict(shapes, split="train"))
val_dataloader = dict(batch_size=2, dataset=dict(shapes, split="val"))
scenario = dict(task="4-2")
method = dict(losses=dict(kd=dict(type="UnbiasedDistillationLoss")))
"""


def leaf(folder, text):
    (folder / "runtime.py").write_text(NEW_RUNTIME)
    (folder / "leaf.py").write_text(text)
    return folder / "leaf.py"


def first_stage(options):
    cfg = mmcil.load_config("mib/shapes", options)
    return Resolver(cfg, Path("unused")).stages(0)[0].settings


@pytest.mark.parametrize("style", ["old", "new"])
def test_a_whole_stock_config_gives_its_model_and_the_scenario_the_rest(style, tmp_path):
    (tmp_path / "new.py").write_text(NEW_STYLE)
    stock = OLD_STYLE if style == "old" else "new.py"
    text = f"_base_ = {FRAGMENTS}\nstock_config = {stock!r}\n"
    config = leaf(tmp_path, text + "model = dict(decode_head=dict(dropout_ratio=0.3))")
    cfg, scenario = mmcil.load_config(config), mmcil.load_config("mib/shapes")
    assert cfg.model.decode_head.type == ("LRASPPHead" if style == "old" else "FCNHead")
    assert cfg.model.decode_head.dropout_ratio == 0.3 and "size" not in cfg.model.data_preprocessor
    assert all(cfg[key] == scenario[key] for key in scenario if key != "model")
    assert "test_dataloader" not in cfg


def test_a_stock_config_among_the_bases_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="set stock_config"):
        mmcil.load_config(leaf(tmp_path, f"_base_ = {[OLD_STYLE, *FRAGMENTS]}"))
    with pytest.raises(InputError, match="Both stock_config and"):
        text = f"_base_ = ['mmcil::mib/shapes.py']\nstock_config = {OLD_STYLE!r}"
        mmcil.load_config(leaf(tmp_path, text))


def test_a_new_style_config_trains(tmp_path):
    run = mmcil.train(leaf(tmp_path, NEW_STYLE), tmp_path / "run", smoke=True)
    assert len(run["steps"][1]["per_class"]) == 7


def test_amp_and_scaled_rates():
    amp = {"optim_wrapper.type": "AmpOptimWrapper", "optim_wrapper.dtype": "bfloat16"}
    assert first_stage(amp)["model"]["speed"]["precision"] == "bf16"
    scaled = first_stage({"auto_scale_lr": dict(enable=True, base_batch_size=64)})
    assert scaled["optim_wrapper"]["optimizer"]["lr"] == pytest.approx(0.1 * 16 / 64)
    unscaled = first_stage({"auto_scale_lr": dict(enable=False, base_batch_size=64)})
    assert unscaled["optim_wrapper"]["optimizer"]["lr"] == 0.1


def test_a_repeated_data_set_lengthens_each_epoch(capsys):
    cfg = mmcil.load_config("mib/shapes", {**QUICK, "auto_scale_lr.base_batch_size": 8})
    inner = cfg.train_dataloader.dataset
    cfg.train_dataloader.dataset = dict(type="RepeatDataset", times=3, dataset=inner)
    images = len(step_data(mmcil.load_config(cfg), 0))
    mmcil.train(cfg, dry_run=True)
    assert f"train: {2 * (3 * images // 4)} iterations" in capsys.readouterr().out
    sampler = StepSampler(range(4), total_batch=2, seed=0, repeats=3)
    shown = Counter(draw.image for draw, _ in zip(sampler, range(len(sampler)), strict=False))
    assert shown == dict.fromkeys(range(4), 3)


def test_the_stock_flags(capsys):
    options = {**QUICK, "auto_scale_lr.base_batch_size": 8}
    flags = ["--amp", "--auto-scale-lr", "--dry-run"]
    assert main(["train", "mib/shapes", *flags, *as_arguments(options)]) == 0
    assert "batch 4, learning rate 0.05" in capsys.readouterr().out


def test_a_steps_saved_config_scores_into_a_folder(quick_run, tmp_path):
    step = quick_run / "step_1"
    arguments = [step / "config.py", step / "final.pth", "--out", tmp_path / "scores"]
    assert main(["test", *map(str, arguments)]) == 0
    (entry,) = json.loads((tmp_path / "scores/scores.json").read_text())["steps"]
    assert entry["per_class"] == results(quick_run)["steps"][1]["per_class"]


def test_config_prints_a_step_without_its_data_and_names_each_origin(capsys):
    printed = {}
    exec(mmcil.describe_config("mib/voc_15-1_small", 2), printed)
    assert printed["model"]["decode_head"]["num_classes"] == 18
    assert (
        printed["train_dataloader"]["dataset"]["dataset"]["data_root"] == "data/VOCdevkit/VOC2012"
    )
    arguments = ["--step=1", "--origins", "--cfg-options", "train_cfg.max_epochs=3"]
    assert main(["config", "mib/voc_15-1_small", *arguments]) == 0
    assert {
        "optim_wrapper.optimizer.lr = 0.01  # configs/_base_/scenarios/voc_small.py",
        "model.losses.kd.loss_weight = 10  # configs/_base_/methods/mib.py",
        "model.decode_head.num_classes = 17  # derived by mmcil",
        "train_cfg.max_epochs = 3  # the command line",
    } <= {*capsys.readouterr().out.splitlines()}
    with pytest.raises(InputError, match="from 0 to 5"):
        mmcil.describe_config("mib/voc_15-1_small", 6)


@pytest.mark.parametrize("name", ["mib", "mma", "wilson"])
def test_browsing_draws_only_the_steps_own_labels(name, tmp_path, monkeypatch):
    from mmcil.engine.run import browse

    drawn, overlay = set(), browse.overlay

    def watched(photo, names, palette, labels, boxes, listed):
        present = [] if labels is None else np.unique(labels).tolist()
        drawn.update(present, listed, (label for _, label, _ in boxes))
        return overlay(photo, names, palette, labels, boxes, listed=listed)

    monkeypatch.setattr(browse, "overlay", watched)
    files = mmcil.browse_dataset(CONFIGS / name / "shapes.py", tmp_path, step=1, count=8)
    assert len(files) == 8 and Image.open(files[0]).width > 300
    assert drawn - {0, 254, 255} == ({4, 5} if name == "mma" else {5, 6})
