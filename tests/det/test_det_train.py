import pytest
import torch
from folders import write_coco
from mmcv.transforms import Compose
from mmdet.apis import inference_detector, init_detector
from mmengine import Config
from mmengine.runner import Runner
from support import (
    CONFIGS,
    QUICK_DETECTION,
    assert_identical,
    logged,
    on_tiny_model,
    results,
    weights,
    write_voc07,
)

import mmcil
from mmcil.errors import InputError


@pytest.fixture(scope="module")
def learned(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("learned")
    stock = [dict(type="VOCMetric", eval_mode="area"), dict(type="CocoMetric", ann_file="other")]
    options = {"train_cfg.max_epochs": 2, "later_steps.train_cfg.max_epochs": 1}
    mmcil.train("mma/shapes", folder / "mma", options={**options, "val_evaluator": stock})
    return folder


def test_mma_keeps_what_fine_tuning_forgets(learned):
    cfg = mmcil.load_config(learned / "mma/run_config.py")
    cfg.method = {}
    plain = mmcil.train(cfg, learned / "ft", base=learned / "mma")["steps"][1]["metrics"]
    first, second = (entry["metrics"] for entry in results(learned / "mma")["steps"])
    assert second["box/old"] > 0.8 * first["box/old"] > 30
    assert second["box/old"] > plain["box/old"] + 10
    assert second["box/new"] > 10
    assert (second["avg"], second["avg_s"]) == ((second["old"] + second["new"]) / 2, second["all"])
    # The stock metric rounds its thresholds' scores, but not their mean.
    assert second["box/all"] == pytest.approx(100 * second["stock/mAP"], abs=1e-3)
    assert second["stock/bbox_mAP_50"] > 0.2


def test_scores_repeat_and_pictures_are_saved(learned, tmp_path):
    config, weights = learned / "mma/run_config.py", learned / "mma/step_1/final.pth"
    few = {"val_dataloader.dataset.indices": 2, "val_evaluator": None}
    mmcil.evaluate(config, weights, show_dir=tmp_path, options=few)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["val_0000.png", "val_0001.png"]
    (again,) = mmcil.evaluate(config, weights)["steps"]
    assert again["per_class"] == results(learned / "mma")["steps"][1]["per_class"]


def test_stock_inference_needs_no_teacher(learned):
    step = learned / "mma/step_1"
    model = init_detector(step / "config.py", str(step / "final.pth"), device="cpu")
    image = torch.randint(256, (64, 64, 3), dtype=torch.uint8).numpy()
    pipeline = [dict(type="mmdet.LoadImageFromNDArray"), dict(type="Resize", scale=(64, 64))]
    found = inference_detector(model, image, Compose([*pipeline, dict(type="PackDetInputs")]))
    assert found.pred_instances.masks.shape[1:] == (64, 64)
    assert model.dataset_meta["classes"][-1] == "diamond"


@pytest.mark.parametrize("method", ["mma", "ilod", "faster_ilod"])
def test_every_method_runs_several_steps(method, tmp_path):
    cfg, root = on_tiny_model(f"{method}/voc07_10-5"), write_voc07(tmp_path / "voc")
    steps = mmcil.train(cfg, tmp_path / "run", data_root=root, smoke=True)["steps"]
    assert [len(entry["per_class"]) for entry in steps] == [10, 15, 20]
    assert steps[2]["metrics"]["avg_s"] == sum(e["metrics"]["all"] for e in steps[1:]) / 2
    assert {f"loss_{name}" for name in cfg.method.losses} <= logged(tmp_path / "run/step_2").keys()


def test_the_coco_sample_trains_with_its_crowds(shared, tmp_path):
    cfg = on_tiny_model("mma/coco_40-40")
    cfg.model = on_tiny_model("mma/sbd_15-5").model
    options = {"train_cfg.max_epochs": 1, "train_dataloader.batch_size": 4}
    run = mmcil.train(cfg, tmp_path, data_root=shared / "data/coco", options=options)
    assert (run["protocol"]["metric"], run["steps"][1]["val_images"]) == ("COCO mask AP", 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model.type": "RetinaNet"}, "RetinaNet cannot.*FasterRCNN and MaskRCNN"),
        ({"model.roi_head.type": "PISARoIHead"}, "PISARoIHead. Use FasterRCNN"),
        ({"model.rpn_head.loss_cls.use_sigmoid": False}, "sigmoid RPNHead.*FasterRCNN"),
        ({"model.roi_head.mask_head": None}, "needs a mask head"),
        ({"scenario.background": "added"}, "own background"),
        ({"val_evaluator": dict(type="IncrementalAPMetric", style="x")}, "val_evaluator.style"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        mmcil.train("mma/shapes", options={**QUICK_DETECTION, **options}, dry_run=True)


def test_a_config_is_timed_without_its_data(tmp_path):
    cfg = on_tiny_model("mma/sbd_15-5")
    cfg.data_root = str(tmp_path / "absent")
    assert mmcil.benchmark(cfg, iterations=1)["seconds_per_iteration"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["voc07_15-5", "voc07_10-5", "sbd_15-5_mask"])
def test_the_published_detectors_pass_a_smoke_run(name, shared, tmp_path):
    root = shared / "data/VOCdevkit" / ("VOC2007" if "voc07" in name else "VOC2012")
    run = mmcil.train(CONFIGS / f"mma/{name}.py", tmp_path, data_root=root, smoke=True)
    assert len(run["steps"][-1]["per_class"]) == 20


def test_a_resolved_config_gives_the_same_weights_under_a_plain_runner(learned, tmp_path):
    cfg = Config.fromfile(learned / "mma/step_1/config.py")
    cfg.work_dir = str(tmp_path)
    trained = Runner.from_cfg(cfg).train().cpu().state_dict()
    assert_identical(dict(trained), dict(weights(learned / "mma")))


def test_the_unbiased_loss_works_in_an_otherwise_stock_config(learned, tmp_path):
    cfg = Config.fromfile(mmcil.export(learned / "mma/step_0", tmp_path / "old") / "config.py")
    loss = dict(type="UnbiasedClassificationLoss", old_classes=1)
    cfg.model.roi_head.bbox_head.loss_cls = loss
    cfg.model.roi_head.mask_head = None
    write_coco(tmp_path)
    pipeline = [dict(type=t) for t in ("LoadImageFromFile", "LoadAnnotations", "PackDetInputs")]
    dataset = dict(
        type="CocoDataset",
        data_root=str(tmp_path),
        ann_file="annotations.json",
        data_prefix=dict(img="images"),
        metainfo=dict(classes=("box", "disc")),
        pipeline=pipeline,
    )
    runner = Runner(
        cfg.model,
        str(tmp_path / "run"),
        train_dataloader=dict(dataset=dataset, sampler=dict(type="DefaultSampler")),
        train_cfg=dict(by_epoch=True, max_epochs=8),
        optim_wrapper=dict(optimizer=dict(type="Adam", lr=0.003)),
        default_scope="mmdet",
        experiment_name="stock_detector",
    )
    assert type(runner.train()).__name__ == "MaskRCNN"
    losses, _ = runner.message_hub.get_scalar("train/loss_cls").data
    assert 0 < losses[-4:].mean() < losses[0] / 2
