import copy

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine import Config
from mmengine.structures import InstanceData
from support import CONFIGS

from mmcil.det.families.rcnn.family import RCNNFamily
from mmcil.det.families.rcnn.outputs import first_stage, second_stage
from mmcil.det.methods.inits import MeanShapeInit
from mmcil.engine.family.growth import load_grown

LOSSES = {
    name: dict(type=f"{name}DistillationLoss")
    for name in ("UnbiasedRoI", "Box", "Mask", "RPN", "RectifiedFeature")
}
ROIS = torch.tensor([[0, 2, 3, 40, 30], [1, 10, 10, 60, 50.0]])


def detector(classes, model="mask_rcnn_tiny", **keys):
    config = Config.fromfile(CONFIGS / f"_base_/models/{model}.py").model
    config.backbone.update(frozen_stages=1, init_cfg=None)
    if "c4" in model:
        config.backbone.depth = 18
        config.rpn_head.update(in_channels=256, feat_channels=16)
        config.roi_head.shared_head.update(depth=18, init_cfg=None)
        config.roi_head.bbox_roi_extractor.out_channels = 256
        config.roi_head.bbox_head.in_channels = config.roi_head.mask_head.in_channels = 512
        config.train_cfg.rpn.allowed_border, config.train_cfg.rcnn.sampler.num = -1, 4
        config.distilled_rois = 2
    RCNNFamily().set_class_count(config, classes)
    if classes > 3:
        config.roi_head.bbox_head.loss_cls = dict(type="UnbiasedClassificationLoss", old_classes=3)
    config.update(type="IncrementalDetector", **keys)
    return MODELS.build(config)


def grown(tmp_path, model="mask_rcnn_tiny", **speed):
    torch.manual_seed(1)
    old = detector(3, model).eval()
    torch.save(old.state_dict(), tmp_path / "old.pth")
    teacher = dict(checkpoint=str(tmp_path / "old.pth"))
    new = detector(5, model, losses=LOSSES, teacher=teacher, speed={"precision": "fp32", **speed})
    load_grown(new, old.state_dict())
    return old, new


def samples(boxes):
    truth = InstanceData(
        bboxes=torch.tensor([[8, 8, 40, 40.0]] * boxes).view(-1, 4),
        labels=torch.full((boxes,), 4),
        masks=BitmapMasks(torch.ones(boxes, 64, 64).numpy(), 64, 64),
    )
    shapes = dict.fromkeys(("img_shape", "pad_shape", "ori_shape"), (64, 64))
    sample = DetDataSample(metainfo=dict(shapes, scale_factor=(1, 1)), gt_instances=truth)
    return [sample, copy.deepcopy(sample)]


def losses(model, images, boxes=1):
    torch.manual_seed(2)
    return model.parse_losses(model.loss(images, samples(boxes)))


@pytest.mark.parametrize("model", ["mask_rcnn_tiny", "mask_rcnn_r50_c4"])
def test_growth_keeps_old_logits_boxes_masks_and_background(model, tmp_path):
    images, (old, new) = torch.randn(2, 3, 64, 64), grown(tmp_path, model)
    before, after = (second_stage(m.eval(), first_stage(m, images), ROIS, True) for m in (old, new))
    torch.testing.assert_close(after.logits[:, [0, 1, 2, 5]], before.logits)
    torch.testing.assert_close(after.deltas[:, :12], before.deltas)
    torch.testing.assert_close(after.masks[:, :3], before.masks)
    assert (after.deltas.shape[1], after.masks.shape[1]) == (20, 5)
    # So both networks must have pooled the same RoIs, from matching features.
    _, logged = losses(new, images)
    assert max(logged[f"loss_{name}"] for name in ("Box", "RPN", "RectifiedFeature")) < 1e-5


def test_without_a_method_it_is_the_stock_detector():
    images = torch.randn(2, 3, 64, 64)
    config = Config.fromfile(CONFIGS / "_base_/models/mask_rcnn_tiny.py").model
    del config["best_proposals"], config["distilled_rois"]
    config.backbone.frozen_stages = 1
    RCNNFamily().set_class_count(config, 5)
    stock, ours = MODELS.build(config), detector(5, speed=dict(precision="fp32"))
    ours.roi_head.bbox_head.loss_cls = stock.roi_head.bbox_head.loss_cls
    ours.load_state_dict(stock.state_dict())
    torch.testing.assert_close(*(dict(losses(m.train(), images)[1]) for m in (ours, stock)))
    with torch.no_grad():
        got, want = (m.eval().predict(images, samples(0))[0].pred_instances for m in (ours, stock))
    assert len(want) > 1
    torch.testing.assert_close(got.bboxes, want.bboxes, atol=1e-3, rtol=0)
    assert (got.masks != want.masks).sum() < 3


@pytest.mark.parametrize("proposals", [True, False])
def test_no_boxes_or_no_proposals_give_no_nan(proposals, tmp_path):
    _, model = grown(tmp_path)
    images = torch.randn(2, 3, 64, 64)
    usual = list(losses(model.train(), images)[1])
    if not proposals:
        model.train_cfg.rpn_proposal.min_bbox_size = 1000
        model._teacher[0].test_cfg.rpn.min_bbox_size = 1000
    total, logged = losses(model, images, boxes=0)
    total.backward()
    assert list(logged) == usual
    assert all(value.isfinite() for value in logged.values())
    # Several processes need a gradient for every parameter.
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


def test_frozen_layers_run_once_and_change_nothing(tmp_path):
    images, totals, calls = torch.randn(2, 3, 64, 64), [], []
    for on in (True, False):
        _, model = grown(tmp_path, share_frozen_layers=on, fold_teacher=on)
        for network in (model.train(), model.loaded_teacher(images)):
            network.backbone.layer1.register_forward_hook(lambda *_, on=on: calls.append(on))
        totals.append(losses(model, images)[0])
    assert calls == [True, False, False]
    torch.testing.assert_close(*totals, rtol=1e-4, atol=0)


def test_frozen_layers_that_differ_are_not_shared(tmp_path):
    _, model = grown(tmp_path)
    model.backbone.conv1.weight.mul_(2)
    assert model.shared_maps(torch.randn(1, 3, 64, 64)) is None


@pytest.mark.parametrize(
    "model", ["mask_rcnn_tiny", pytest.param("mask_rcnn_r50_c4", marks=pytest.mark.slow)]
)
def test_mixed_precision_keeps_boxes_and_losses_in_float32(model, tmp_path):
    images = torch.randn(2, 3, 64, 64)
    full, mixed = (grown(tmp_path, model, precision=p)[1] for p in ("fp32", "bf16"))
    (_, want), (total, got) = (losses(m.train(), images) for m in (full, mixed))
    total.backward()
    assert {value.dtype for value in got.values()} == {torch.float32}
    assert got["loss_rpn_cls"].item() == pytest.approx(want["loss_rpn_cls"].item(), rel=0.05)
    with torch.no_grad():
        found = mixed.eval().predict(images, samples(0))[0].pred_instances
    assert found.bboxes.dtype == found.scores.dtype == torch.float32


@torch.no_grad()
def test_new_box_and_mask_rows_can_start_as_the_mean_of_the_old():
    boxes, masks, scores = torch.nn.Linear(5, 12), torch.nn.Conv2d(5, 3, 1), torch.nn.Linear(5, 4)
    before = scores.weight.clone()
    for layer, old_rows in ((boxes, 8), (masks, 2), (scores, 2)):
        MeanShapeInit(old_classes=2, classes=3)(layer, old_rows)
    torch.testing.assert_close(boxes.weight[8:], (boxes.weight[:4] + boxes.weight[4:8]) / 2)
    torch.testing.assert_close(masks.bias[2], masks.bias[:2].mean())
    assert torch.equal(scores.weight, before)


def test_the_papers_network_has_caffes_strides_and_trains_its_shared_head():
    with torch.device("meta"):
        model = MODELS.build(
            Config.fromfile(CONFIGS / "_base_/models/mask_rcnn_msra_r50_c4.py").model
        )
    assert model.backbone.style == model.roi_head.shared_head.layer4[0].style == "caffe"
    assert model.roi_head.shared_head.layer4[0].conv1.weight.requires_grad
