"""Configs and checkpoints as users have them."""

import json
import shutil

import folders
import numpy as np
import pytest
import torch
from mmengine import Config

import mmcil
from mmcil.cli import main
from mmcil.compat import read_checkpoint
from mmcil.deploy.loading import open_folder, open_model
from mmcil.errors import InputError


@pytest.fixture
def unnamed(stock, tmp_path):
    """Return the config, and a function that opens it with weights that name no classes."""
    cfg, weights = Config.fromfile(stock[0]), read_checkpoint(stock[1])["state_dict"]

    def opened(content=None):
        torch.save({"state_dict": weights} if content is None else content, tmp_path / "a.pth")
        return open_model(cfg, tmp_path / "a.pth")

    return cfg, weights, opened


@pytest.mark.parametrize(
    ("head", "classes"),
    [
        (dict(num_classes=2, out_channels=1, threshold=0.4), ("background", "circle")),
        (dict(num_classes=1, threshold=0.4), ("circle",)),
        (dict(num_classes=1), "circle"),
    ],
)
def test_a_sigmoid_model_keeps_its_predictions(head, classes, unnamed, stock, tmp_path):
    from mmseg.apis import inference_model, init_model

    cfg, weights, opened = unnamed
    cfg.model.decode_head.update(head)
    cfg.train_dataloader.dataset.metainfo.classes = classes
    for kind in ("weight", "bias"):
        rows = weights[f"decode_head.conv_seg.{kind}"]
        weights[f"decode_head.conv_seg.{kind}"] = rows[1:2] - rows[:1]
    trained = opened(dict(state_dict=weights, meta=dict(dataset_meta=dict(classes=classes))))
    path = str(stock[0].parent / "data/images/train_0000.png")
    expected = inference_model(init_model(cfg, str(tmp_path / "a.pth"), "cpu"), path)
    labels = trained.run(trained.fast_network("fp32"), trained.loader()(path))
    assert np.array_equal(labels, expected.pred_sem_seg.data[0]) and 0 < labels.mean() < 1
    assert trained.classes == ["background", "circle"]


def test_spare_outputs_need_names(unnamed):
    cfg, _, opened = unnamed
    cfg.train_dataloader.dataset.metainfo.classes = "drone"  # As many letters as outputs.
    with pytest.raises(InputError, match=r"5 outputs .* name 1\..* each spare output"):
        opened()


@pytest.mark.parametrize("name", ["Pretrained", "PretrainedInit", "mmengine.PretrainedInit"])
def test_the_weights_that_training_began_with_are_not_needed(name, unnamed):
    cfg, _, opened = unnamed
    cfg.model.backbone.init_cfg = dict(type=name, checkpoint="gone.pth")
    assert "gone.pth" not in str(opened().stock_config())


def test_a_config_from_before_mmengine_must_be_migrated(unnamed):
    cfg, _, opened = unnamed
    cfg.data = dict(samples_per_gpu=2)
    with pytest.raises(InputError, match=r"from mmseg 0\.x\. Migrate"):
        opened()


def test_a_pipeline_that_is_replaced_is_named(unnamed):
    cfg, _, opened = unnamed
    assert opened().notes == []
    *loading, pack = (inner := cfg.train_dataloader.dataset).pipeline
    inner.pipeline, mixing = loading, [dict(type="RandomMosaic", prob=1), pack]
    cfg.train_dataloader.dataset = dict(type="MultiImageMixDataset", dataset=inner, pipeline=mixing)
    (note,) = opened().notes
    assert "cannot keep RandomMosaic" in note


def test_weights_are_found_under_any_usual_key(unnamed):
    _, weights, opened = unnamed
    wrapped = {f"module.{key}": value for key, value in weights.items()}
    found = [opened(x).fingerprint() for x in (None, weights, {"model": wrapped, "epoch": 3})]
    assert len(set(found)) == 1
    for content, message in ((torch.ones(2), "holds a Tensor"), ({"net": weights}, "holds net")):
        with pytest.raises(InputError, match=message):
            opened(content)


def test_reduce_zero_label_must_not_shift_a_folders_classes(tmp_path):
    for split in ("train", "val"):
        folders.write_masks(tmp_path / split)
    options = {"scenario.steps": [["box"], ["disc"]], "train_dataloader.batch_size": 2}
    mmcil.train("mib/folder", data_root=tmp_path, options=options, dry_run=True)
    options["train_dataloader.dataset.reduce_zero_label"] = True
    with pytest.raises(InputError, match="reduce_zero_label"):
        mmcil.train("mib/folder", data_root=tmp_path, options=options, dry_run=True)


OUTCOMES = {
    "extend_class_string": ["drone", "bolt", "washer"],
    "extend_one_sigmoid": ["background", "crack", "bolt", "washer"],
    "extend_old_release_config": "Migrate",
    "extend_spare_outputs": "spare output",
    "train_reduce_zero": "reduce_zero_label",
    "train_roboflow_parent": "Step 1",
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_reference_models(name, shared, tmp_path, monkeypatch, capsys):
    source = shared / "data/tool_exports"
    monkeypatch.chdir(shutil.copytree(source / name, tmp_path / name))
    command = json.loads((source / "expected.json").read_text())[name]["command"]
    status = main(command.replace("OUT", str(tmp_path / "run")).split()[1:])
    printed = "".join(capsys.readouterr())
    if isinstance(OUTCOMES[name], list):
        assert status == 0, printed
        assert open_folder(tmp_path / "run/export").classes == OUTCOMES[name]
        assert "smoke run" in printed
    else:
        assert OUTCOMES[name] in printed and "things" not in printed
        assert (status == 0) == (name == "train_roboflow_parent")
