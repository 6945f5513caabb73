import ast
import copy
import importlib

import folders
import pytest
import torch
from mmengine import ConfigDict
from mmengine.registry import HOOKS, MODELS
from support import (
    ROOT,
    on_tiny_model,
    write_ade,
    write_cityscapes,
    write_coco,
    write_coco_stuff,
    write_voc,
    write_voc07,
)

import mmcil
from mmcil.engine.config.loading import shipped_names
from mmcil.engine.config.resolve import Resolver
from mmcil.sweep.grid import expand

LEAVES = [name for name in shipped_names() if not name.startswith("tables/")]
STEPS = {
    "19-1": 2,
    "15-5": 2,
    "15-1": 6,
    "10-10": 2,
    "10-1": 11,
    "100-50": 2,
    "100-10": 6,
    "100-5": 11,
    "50-50": 3,
    "10-5": 3,
    "10-2": 6,
    "40-40": 2,
    "70-10": 2,
}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    writers = dict(voc=write_voc, ade=write_ade, cityscapes=write_cityscapes)
    writers.update(voc07=write_voc07, sbd=write_voc, coco=write_coco, cocostuff=write_coco_stuff)
    writers.update(folder=lambda root: folders.write_coco(root) or root)
    return {name: write(tmp_path_factory.mktemp(name)) for name, write in writers.items()}


@pytest.mark.parametrize("name", LEAVES)
def test_every_shipped_config_builds(name, roots, tmp_path):
    cfg = mmcil.load_config(name)
    pixel_maps = (cfg.scenario.dataset, cfg.default_scope) == ("coco", "mmseg")
    root = roots.get("cocostuff" if pixel_maps else cfg.scenario.dataset)
    # A smoke run does without word vectors and annotation files.
    cfg = mmcil.load_config(
        cfg, {"smoke": True, "second_data_root": str(roots["voc"])}, data_root=root
    )
    resolver = Resolver(cfg, tmp_path)
    assert resolver.method["name"] == name.split("/")[0]
    for task, count in STEPS.items():
        assert task not in name.split("_") or len(resolver.steps) == count
    for step in {0: resolver.steps[0], -1: resolver.steps[-1]}.values():
        settings = ConfigDict(copy.deepcopy(resolver.stages(step.index)[-1].settings))
        assert all(HOOKS.build(hook) for hook in settings.custom_hooks)
    with torch.device("meta"):
        model = MODELS.build(settings.model)
    if cfg.default_scope == "mmdet":
        assert model.roi_head.bbox_head.fc_cls.out_features == len(step.outputs) + 1
    else:
        assert model.decode_head.conv_seg.out_channels == len(step.outputs)


@pytest.mark.parametrize(
    ("table", "runs"),
    [
        ("mib_voc", 49),
        ("mib_ablation", 12),
        ("mib_ade", 31),
        ("mib_voc_small", 13),
        ("mma_voc07", 29),
        ("mma_ablation", 6),
        ("mma_sbd", 13),
        ("mma_voc07_small", 4),
        ("pifs_voc_small", 45),
        ("pifs_coco_ablation", 120),
        ("strict", 21),
        ("strict_ablation", 8),
        ("strict_small", 7),
        ("unlabeled_voc", 10),
        ("unlabeled_ade", 8),
        ("wilson_voc", 40),
        ("wilson_coco", 10),
        ("wilson_ablation", 36),
        ("wilson_small", 4),
    ],
)
def test_shipped_tables_expand(table, runs):
    assert len(expand([f"tables/{table}"], None, {}, None)) == runs


def test_the_published_recipe(voc, tmp_path):
    resolver = Resolver(mmcil.load_config("mib/voc_15-1", data_root=voc), tmp_path)
    first, last = (ConfigDict(resolver.stages(index)[0].settings) for index in (0, 5))
    assert (first.optim_wrapper.optimizer.lr, last.optim_wrapper.optimizer.lr) == (0.01, 0.001)
    assert (last.train_dataloader.batch_size, last.train_cfg.max_epochs) == (24, 30)
    assert last.model.losses.kd == dict(
        type="UnbiasedDistillationLoss", loss_weight=100, old_classes=20
    )
    assert "resnet101" in first.model.backbone.init_cfg.checkpoint
    assert "init_cfg" not in last.model.backbone


WEAKLY_SUPERVISED = (
    "unlabeled_loss",
    "pce",
    "pce_bkg",
    "pdml",
    "image_level",
    "wilson",
    "cam",
    "ss",
    "seam",
    "eps",
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in LEAVES
        if name.split("/")[0] in (*WEAKLY_SUPERVISED, "strict", "spnet", "zs3", "cagnet")
        and not name.endswith(("_small", "shapes", "given_masks"))
    ],
)
def test_every_weak_and_zero_label_config_passes_a_smoke_run(name, roots, tmp_path):
    cfg = on_tiny_model(name)
    root = roots["cocostuff" if "coco" in name else cfg.scenario.dataset]
    options = {"second_data_root": str(roots["voc"])}
    if "cycles" in cfg.scenario:
        options["scenario.cycles"] = 1
    run = mmcil.train(cfg, tmp_path, data_root=root, options=options, smoke=True)
    assert len(run["steps"]) == run["planned_steps"]


def test_coco_to_voc_runs_on_the_real_samples(shared, tmp_path):
    options = {"second_data_root": str(shared / "data/VOCdevkit/VOC2012")}
    cfg, root = on_tiny_model("wilson/coco-to-voc"), shared / "data/coco_stuff"
    run = mmcil.train(cfg, tmp_path, data_root=root, options=options, smoke=True)
    assert len(run["steps"][1]["second/per_class"]) == 81


def test_projects_import_only_public_names():
    public = ("compat", "engine", "errors", "functional", "labels", "seg", "det")
    for path in ROOT.glob("projects/*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            module = getattr(node, "module", None) or ""
            if module.startswith("mmcil.") and not module.startswith("mmcil.projects."):
                assert module.removeprefix("mmcil.") in public, path
                names = {alias.name for alias in node.names}
                assert names <= set(getattr(importlib.import_module(module), "__all__", names)), (
                    path
                )


def test_a_config_anywhere_can_inherit_from_a_shipped_one(tmp_path):
    (tmp_path / "mine.py").write_text('_base_ = "mmcil::projects/ewf/configs/shapes.py"')
    (tmp_path / "other.py").write_text('_base_ = "mmcil::mib/folder.py"')
    names = [mmcil.load_config(tmp_path / file).method.name for file in ("mine.py", "other.py")]
    assert names == ["ewf", "mib"]
