"""Losses, growth, the teacher and the metric, each on its own."""

import copy

import numpy as np
import pytest
import reference
import torch
import torch.nn.functional as F
from mmengine import Config
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from support import CONFIGS, METHOD_FILES, assert_identical, weights
from torch import nn

from mmcil.data.shapes import draw_scene
from mmcil.engine.family.growth import load_grown
from mmcil.engine.speed.folding import folded
from mmcil.seg import BackgroundInit, Outputs
from mmcil.seg.metric import IncrementalIoUMetric, confusion_matrix
from mmcil.seg.networks.preprocessor import collate_bytes

TINY = Config.fromfile(CONFIGS / "_base_/models/tiny.py").model


def build(classes, kind="IncrementalSegmentor", head=(), **keys):
    init_default_scope("mmseg")
    config = copy.deepcopy(TINY)
    config.update(type=kind, **keys)
    if kind == "IncrementalSegmentor":
        config.speed = {"precision": "fp32", **keys.get("speed", {})}
    config.decode_head.update(num_classes=classes, **dict(head))
    model = MODELS.build(config)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight.data, module.running_var, module.running_mean):
                tensor.uniform_(0.5, 1.5)
    return model


def samples(labels):
    return [SegDataSample(gt_sem_seg=PixelData(data=own[None])) for own in labels]


def some_labels(classes, shape=(2, 32, 32)):
    labels = torch.randint(classes + 1, shape)
    return labels.masked_fill(labels == classes, 255)


@pytest.fixture
def old_model(tmp_path):
    model = build(4, "EncoderDecoder").eval()
    torch.save({"state_dict": model.state_dict()}, tmp_path / "old.pth")
    model.teacher = dict(checkpoint=str(tmp_path / "old.pth"))
    return model


def student_for(method, old_model, **keys):
    parts = METHOD_FILES[method]

    def sized(part):
        takes_count = part["type"].removeprefix("Unbiased") in (
            "CrossEntropyLoss",
            "DistillationLoss",
        )
        return {**part, "old_classes": 4} if takes_count else part

    supervision = sized(parts.get("supervision", dict(type="PixelCrossEntropyLoss")))
    extra = {name: sized(loss) for name, loss in parts.get("losses", {}).items()}
    return build(
        6, head=dict(loss_decode=supervision), losses=extra, teacher=old_model.teacher, **keys
    )


PUBLISHED_LOSSES = {
    "ft": {"decode.loss_ce": (reference.cross_entropy, 1)},
    "mib": {
        "decode.loss_ce": (reference.unbiased_cross_entropy, 1),
        "loss_kd": (reference.unbiased_distillation, 10 / 4),
    },
    "lwf": {
        "decode.loss_ce": (reference.cross_entropy, 1),
        "loss_kd": (reference.distillation, 100 / 4),
    },
    "lwf_mc": {
        "decode.loss_ce": (reference.binary_cross_entropy, 1),
        "loss_kd": (reference.binary_distillation, 10),
    },
}
PUBLISHED_LOSSES["ilt"] = PUBLISHED_LOSSES["lwf"]


@pytest.mark.parametrize("method", PUBLISHED_LOSSES)
def test_each_methods_losses_and_weights_match_float64(method, old_model):
    student, images, labels = (
        student_for(method, old_model),
        torch.randn(2, 3, 32, 32),
        some_labels(6),
    )
    ours = student.loss(images, samples(labels))
    features, logits, _ = student.outputs(images)
    full = [reference.upsample(x, (32, 32)) for x in (logits, old_model(images).detach())]
    expected = {
        key: w * f(*full, labels).mean() for key, (f, w) in PUBLISHED_LOSSES[method].items()
    }
    if method == "ilt":
        difference = features[-1].double() - old_model.backbone(images)[-1].detach()
        expected["loss_features"] = 100 * (difference**2).sum() / difference.numel()
    assert ours.keys() == expected.keys()
    for key, value in expected.items():
        reference.assert_same_loss(ours[key], value, student.backbone.layer2[1].conv2.weight, 1e-4)


@pytest.mark.parametrize("keys", [{}, {"avg_non_ignore": True}, {"class_weight": [1, 2, 0.5, 3]}])
def test_cross_entropy_normalisers(keys):
    logits, labels = torch.randn(2, 4, 32, 32, requires_grad=True), some_labels(4)
    weights = torch.tensor(keys.get("class_weight", [1] * 4), dtype=torch.float64)
    mean = F.cross_entropy(logits.double(), labels, weights, ignore_index=255)
    expected = mean if keys else mean * (labels != 255).double().mean()
    loss = MODELS.build(dict(type="PixelCrossEntropyLoss", loss_weight=0.4, **keys))
    reference.assert_same_loss(loss(logits, labels), 0.4 * expected, logits)
    assert loss(logits, torch.full_like(labels, 255)) == 0


@pytest.mark.parametrize("sampled", [False, True])
def test_a_second_loss_or_a_pixel_sampler_gives_what_stock_gives(sampled):
    def head(first):
        if not sampled:
            return dict(loss_decode=[dict(type=first), dict(type="DiceLoss", loss_weight=3)])
        losses = dict(type=first)
        return dict(
            loss_decode=losses, sampler=dict(type="OHEMPixelSampler", thresh=0.2, min_kept=99)
        )

    stock, ours = (
        build(4, "EncoderDecoder", head("CrossEntropyLoss")),
        build(4, head=head("PixelCrossEntropyLoss")),
    )
    ours.load_state_dict(stock.state_dict())
    images, labels = torch.randn(2, 3, 32, 32), some_labels(4)
    expected = stock.loss(images, samples(labels))
    del expected["decode.acc_seg"]
    torch.testing.assert_close(
        ours.loss(images, samples(labels.byte())), expected, rtol=1e-3, atol=0
    )


def test_unbiased_cross_entropy_works_in_a_stock_head():
    loss = dict(type="UnbiasedCrossEntropyLoss", old_classes=4)
    model = build(6, "EncoderDecoder", dict(loss_decode=loss))
    images, labels = torch.randn(2, 3, 32, 32), some_labels(6)
    full = reference.upsample(model(images), (32, 32))
    expected = reference.unbiased_cross_entropy(full, full[:, :4], labels).mean()
    ours = model.loss(images, samples(labels))["decode.loss_ce"]
    reference.assert_same_loss(ours, expected, model.decode_head.conv_seg.weight)


@pytest.mark.parametrize("new", [1, 5])
def test_growth_keeps_old_probabilities_and_shares_background(old_model, new):
    grown, images = build(4 + new).eval(), torch.randn(2, 3, 32, 32)
    load_grown(grown, old_model.state_dict(), BackgroundInit())
    before, after = old_model(images).softmax(1), grown(images).softmax(1)
    torch.testing.assert_close(after[:, 1:4], before[:, 1:])
    for channel in (0, *range(4, 4 + new)):
        torch.testing.assert_close(after[:, channel], before[:, 0] / (new + 1))


def test_plain_growth_keeps_old_rows_and_loads_strictly(old_model):
    grown, saved = build(6), old_model.state_dict()
    fresh = grown.decode_head.conv_seg.weight[4:].clone()
    load_grown(grown, saved)
    assert_identical(
        grown.decode_head.conv_seg.weight, torch.cat([old_model.decode_head.conv_seg.weight, fresh])
    )
    del saved["backbone.conv1.weight"]
    with pytest.raises(RuntimeError, match=r"backbone\.conv1\.weight"):
        load_grown(grown, saved)


def test_teacher_is_frozen_folded_and_no_part_of_the_student(old_model):
    student, images = student_for("mib", old_model).train(), torch.randn(2, 3, 32, 32)
    for _ in range(2):
        logits = student.teacher_outputs(images).logits
        torch.testing.assert_close(logits, old_model(images), rtol=1e-4, atol=1e-4)
        student.train()
    assert not logits.requires_grad
    assert student.state_dict().keys() == old_model.state_dict().keys()
    assert not any(isinstance(m, nn.BatchNorm2d) for m in student._teacher[0].modules())


def test_frozen_statistics_do_not_move():
    model = build(4, frozen_statistics=["backbone"]).train()
    before = copy.deepcopy(dict(model.named_buffers()))
    model(torch.randn(2, 3, 32, 32))
    moved = [name for name, now in model.named_buffers() if not torch.equal(now, before[name])]
    assert {name.split(".")[0] for name in moved} == {"decode_head"}


def test_folding_leaves_a_convolution_with_a_second_reader_alone():
    class Shortcut(nn.Sequential):
        def forward(self, images):
            maps = self[0](images)
            return maps + self[1](maps)

    network, images = (
        Shortcut(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)).eval(),
        torch.randn(1, 3, 4, 4),
    )
    network[1].running_var.fill_(4)
    assert_identical(folded(network, lambda n: [n(images)])(images), network(images))


def test_mixed_precision_keeps_logits_in_float32(old_model):
    student = student_for("ilt", old_model, speed=dict(precision="bf16"))
    images = torch.randn(2, 3, 32, 32)
    for features, logits, _ in (student.outputs(images), student.teacher_outputs(images)):
        assert (features[-1].dtype, logits.dtype) == (torch.bfloat16, torch.float32)
    exact = old_model(images)
    assert (logits - exact).norm() < 0.03 * exact.norm()
    assert (
        student.losses["features"](Outputs(features, logits), Outputs(features, logits), None) == 0
    )


@pytest.mark.parametrize("size", [None, (40, 48)])
def test_batch_preprocessing_equals_stock(size):
    keys = {**TINY.data_preprocessor, "size": size, "size_divisor": None if size else 1}
    images, labels = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8), some_labels(4)
    items = [dict(inputs=x, data_samples=s) for x, s in zip(images, samples(labels), strict=True)]
    batch = collate_bytes(items)
    assert batch["inputs"].dtype == batch["labels"].dtype == torch.uint8
    ours = MODELS.build({**keys, "type": "BatchPreProcessor"})(batch, True)
    stock = MODELS.build(keys)(dict(inputs=list(images), data_samples=samples(labels)), True)
    assert_identical(ours["inputs"], stock["inputs"])
    assert torch.equal(*(out["data_samples"][1].gt_sem_seg.data.long() for out in (ours, stock)))


def test_strip_predictions_equal_stock_ones_for_mixed_sizes(quick_run):
    preprocessor = {**TINY.data_preprocessor, "test_cfg": dict(size_divisor=16)}
    stock = build(5, "EncoderDecoder", data_preprocessor=preprocessor).eval()
    stock.load_state_dict(weights(quick_run, 0))
    ours = build(5, data_preprocessor=preprocessor, keep_logits=False).eval()
    ours.load_state_dict(stock.state_dict())
    scenes = [np.array(draw_scene(np.random.default_rng(seed))[0]) for seed in range(3)]
    sizes = zip(scenes, [(50, 61), (50, 61), (60, 45)], strict=True)
    images = [torch.from_numpy(x[:h, :w]).permute(2, 0, 1).flip(0) for x, (h, w) in sizes]
    meta = dict(ori_shape=(61, 47), img_shape=(1, 1), flip=True, flip_direction="horizontal")
    batched = ours.test_step(
        dict(inputs=images, data_samples=[SegDataSample(metainfo=meta) for _ in images])
    )
    for image, got in zip(images, batched, strict=True):
        (want,) = stock.test_step(dict(inputs=[image], data_samples=[SegDataSample(metainfo=meta)]))
        assert "seg_logits" not in got
        assert want.pred_sem_seg.data.unique().numel() > 1
        assert (got.pred_sem_seg.data != want.pred_sem_seg.data).sum() <= 1  # A rounding tie.


def test_confusion_matrix_counts_exactly():
    truth, predicted = some_labels(4), torch.randint(4, (2, 32, 32))
    expected = np.zeros((4, 4), int)
    np.add.at(expected, (truth[truth != 255].numpy(), predicted[truth != 255].numpy()), 1)
    assert confusion_matrix(predicted, truth.byte(), 4).tolist() == expected.tolist()


def test_means_by_hand():
    metric = IncrementalIoUMetric(old=[1, 2], new=[3])
    metric.dataset_meta = {"classes": ["background", "a", "absent", "b"]}
    for truth, predicted in (([0, 0, 1, 1], [0, 1, 1, 2]), ([3, 3, 255, 0], [3, 0, 3, 0])):
        maps = {"gt_sem_seg": truth, "pred_sem_seg": predicted}
        metric.process(None, [{key: {"data": torch.tensor([[row]])} for key, row in maps.items()}])
    mean = (100 / 3 + 50) / 2
    assert metric.evaluate(2) == pytest.approx(
        {"old": 100 / 3, "new": 50, "all": mean, "mIoU": mean, "pixel_accuracy": 400 / 7}
    )
    assert metric.details["per_class"] == pytest.approx(
        {"background": 50, "a": 100 / 3, "absent": None, "b": 50}
    )
