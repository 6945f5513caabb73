import math

import pytest
import torch
from mmdet.registry import MODELS, TASK_UTILS
from mmengine import Config
from support import CONFIGS, write_voc07

import mmcil
from mmcil.det.families.rcnn.family import RCNNFamily
from mmcil.det.families.rcnn.maskrcnn_benchmark import InclusiveBoxCoder, from_authors
from mmcil.errors import InputError

BOX, MASK = "roi_heads.box.predictor", "roi_heads.mask.predictor"
THEIR_NAMES = {
    "backbone.layer": "backbone.body.layer",
    "backbone.": "backbone.body.stem.",
    "rpn_head.rpn_conv": "rpn.head.conv",
    "roi_head.shared_head": "roi_heads.box.feature_extractor.head",
    "roi_head.mask_head.upsample": f"{MASK}.conv5_mask",
}


def network(kind, classes):
    model = Config.fromfile(CONFIGS / f"_base_/models/{kind}_rcnn_msra_r50_c4.py").model
    RCNNFamily().set_class_count(model, classes)
    return MODELS.build(model)


def their_checkpoint(ours, classes):
    """Each output row holds its own number, and background's rows come first."""
    state = {"rpn.anchor_generator.cell_anchors.0": torch.zeros(15, 4)}
    for key, tensor in ours.state_dict().items():
        start = next((start for start in THEIR_NAMES if key.startswith(start)), None)
        if start and "num_batches" not in key:
            state[key.replace(start, THEIR_NAMES[start], 1)] = tensor.clone()
    outputs = {
        "rpn.head.cls_logits": (15, 1024, 1, 1),
        "rpn.head.bbox_pred": (60, 1024, 1, 1),
        f"{BOX}.cls_score": (classes + 1, 2048),
        f"{BOX}.bbox_pred": (4 * classes + 4, 2048),
    }
    if ours.with_mask:
        outputs[f"{MASK}.mask_fcn_logits"] = (classes + 1, 256, 1, 1)
        state["roi_heads.mask.feature_extractor.head.layer4.0.bn1.bias"] = torch.zeros(512)
    for name, shape in outputs.items():
        state[f"{name}.bias"] = rows = torch.arange(float(shape[0]))
        state[f"{name}.weight"] = rows.repeat_interleave(shape[1]).view(shape)
    return dict(model={f"module.{key}": x for key, x in state.items()}, iteration=2500)


@pytest.mark.parametrize("kind", ["faster", "mask"])
@torch.no_grad()
def test_their_checkpoint_fills_the_network_with_background_last(kind):
    ours = network(kind, 3).eval()
    saved = their_checkpoint(ours, 3)
    saved["model"]["module.backbone.body.stem.bn1.running_var"].fill_(1e-4)
    weights, classes = from_authors(saved, "a")
    ours.load_state_dict(weights)
    rows = {ours.roi_head.bbox_head.fc_cls: [1, 2, 3, 0]}
    rows[ours.roi_head.bbox_head.fc_reg] = [*range(4, 16)]
    if ours.with_mask:
        rows[ours.roi_head.mask_head.conv_logits] = [1, 2, 3]
    for layer, expected in rows.items():
        assert layer.bias.tolist() == layer.weight.flatten(1)[:, 0].tolist() == expected
    assert classes == 3
    ones = torch.ones(1, 64, 1, 1)
    torch.testing.assert_close(ours.backbone.bn1(ones), ones / math.sqrt(1e-4))


@pytest.mark.parametrize("model", [None, {}, {f"{BOX}.cls_score.weight": torch.zeros(3, 8)}])
def test_another_network_is_refused(model):
    with pytest.raises(InputError, match=r"a\.pth is neither"):
        from_authors(dict(model=model), "a.pth")


def test_anchors_are_those_of_the_first_faster_rcnn():
    model = Config.fromfile(CONFIGS / "_base_/models/faster_rcnn_msra_r50_c4.py").model
    (anchors,) = TASK_UTILS.build(model.rpn_head.anchor_generator).base_anchors
    expected = [[-84, -40, 99, 55], [-120, -120, 135, 135], [-168, -344, 183, 359]]
    assert anchors[[2, 8, 14]].tolist() == expected


def test_boxes_include_their_last_pixel():
    coder = InclusiveBoxCoder(target_stds=(0.1, 0.1, 0.2, 0.2))
    rois, boxes = torch.tensor([[10.0, 20, 19, 39]]), torch.tensor([[10.0, 30, 29, 39]])
    deltas = torch.tensor([[5, 2.5, 5 * math.log(2), -5 * math.log(2)]])
    torch.testing.assert_close(coder.encode(rois, boxes), deltas)
    torch.testing.assert_close(coder.decode(rois, deltas), boxes)
    two_classes = coder.decode(rois, torch.cat([deltas, 0 * deltas], 1), max_shape=(35, 25))
    torch.testing.assert_close(two_classes, torch.tensor([[10.0, 30, 24, 34, 10, 20, 19, 34]]))
    assert coder.decode(rois[:0], deltas[:0], max_shape=(35, 25)).shape == (0, 4)


def test_only_growth_is_limited():
    rois, deltas = torch.tensor([[0.0, 0, 15, 15]]), torch.tensor([[0.0, 0, 50, -50]])
    expected = torch.tensor([[-492.0, 8, 507, 7]])
    torch.testing.assert_close(InclusiveBoxCoder().decode(rois, deltas), expected)


def test_their_checkpoint_is_scored_as_the_step_with_its_classes(tmp_path):
    root, ours = write_voc07(tmp_path / "voc"), network("faster", 3)
    cfg = mmcil.load_config("mma/voc07_15-5_msra", data_root=root)
    cfg.val_dataloader.dataset.pipeline[1].scale = (64, 64)
    cfg.model.test_cfg.rpn.max_per_img = 2

    def scored(classes):
        torch.save(their_checkpoint(ours, classes), tmp_path / "a.pth")
        (entry,) = mmcil.evaluate(cfg, tmp_path / "a.pth")["steps"]
        return entry["step"], len(entry["per_class"])

    assert (scored(15), scored(20)) == ((0, 15), (1, 20))
    with pytest.raises(InputError, match="of 16 outputs"):
        scored(16)
