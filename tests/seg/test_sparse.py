import json
import shutil

import numpy as np
import pytest
import reference
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from PIL import Image
from support import CONFIGS, logged, on_tiny_model, step_data, write_ade

import mmcil
from mmcil.engine.training.sampler import Draw
from mmcil.errors import InputError
from mmcil.functional.crf import CrfSettings, dense_crf
from mmcil.seg import Batch, Outputs
from mmcil.seg.families.dense.inference import Inference
from mmcil.seg.methods.losses import pixel_losses

U = 254


def tagged(*classes):
    return [SegDataSample(metainfo=dict(image_classes=own)) for own in classes]


def sparse_labels(size):
    """The second image has no labelled pixel, and the third only padding."""
    labels = torch.full((3, size, size), U)
    labels[0, 0, :2], labels[0, -1, 0], labels[:, :, -1], labels[2] = 3, 4, 255, 255
    return labels


def per_image_mean(per_pixel, where):
    return sum(x[own].mean() for x, own in zip(per_pixel, where, strict=True) if own.any()) / len(
        where
    )


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({}, [[0, 1, 3, 4], [0, 2], [0]]),
        (dict(classes_from="crop"), [[0, 3, 4], [0], [0]]),
        (dict(classes_from="nowhere"), [[0], [0], [0]]),
        (dict(classes_from="crop", has_background=False), [[3, 4], [0, 1, 2, 3, 4], [0]]),
        (dict(old_classes=2), [[0, 1, 3, 4], [0, 1, 2], [0]]),
    ],
)
@given(size=st.integers(4, 70), spread=st.sampled_from([2, 100]))
def test_pce_and_the_unlabeled_loss(keys, allowed, size, spread):
    logits, labels = (spread * torch.randn(3, 5, 3, 4)).requires_grad_(), sparse_labels(size)
    log_q = reference.upsample(logits, (size, size)).log_softmax(1)
    pce = per_image_mean(-(reference.one_hot(labels, 5) * log_q).sum(1), labels < U)
    unl = per_image_mean(
        [-x[own].logsumexp(0) for x, own in zip(log_q, allowed, strict=True)], labels == U
    )
    losses = [
        MODELS.build(dict(type="PartialCrossEntropyLoss")),
        MODELS.build(dict(type="UnlabeledLoss", loss_weight=0.5, **keys)),
    ]
    ours = pixel_losses(losses, logits, labels, None, tagged([1, 3, 4], [2], []), ignore_index=255)
    reference.assert_same_loss(sum(ours), pce + 0.5 * unl, logits, 1e-4)
    torch.testing.assert_close(ours[1].double(), 0.5 * unl, rtol=1e-4, atol=1e-5)


def test_in_a_stock_head_dense_labels_give_cross_entropy():
    head = Config.fromfile(CONFIGS / "_base_/models/tiny.py").model.decode_head
    losses = [dict(type="PartialCrossEntropyLoss"), dict(type="UnlabeledLoss")]
    head = MODELS.build(dict(head, num_classes=5, loss_decode=losses))
    logits, labels = torch.randn(2, 5, 8, 8), torch.randint(5, (2, 8, 8))

    def stock_losses():
        return head.loss_by_feat(
            logits, [SegDataSample(gt_sem_seg=PixelData(data=x[None])) for x in labels]
        )

    assert stock_losses()["loss_unlabeled"] == 0
    torch.testing.assert_close(stock_losses()["loss_ce"], F.cross_entropy(logits, labels))
    labels[:, 1:], labels[:, 0] = U, 2
    torch.testing.assert_close(
        stock_losses()["loss_unlabeled"], -logits.softmax(1)[:, [0, 2], 1:].sum(1).log().mean()
    )


def terms(kind, logits, labels, samples, features=(), **keys):
    return MODELS.build(dict(type=kind, **keys))(
        None, Batch(None, labels, samples, Outputs(features, logits), None)
    )


def test_the_image_level_loss_and_the_objectness_prior():
    logits, samples = torch.randn(2, 4, 3, 3, requires_grad=True), tagged([2], [1, 3])
    q, expected = reference.softmax(logits.double()), 0
    for own, present, absent in zip(q, ([0, 2], [0, 1, 3]), ([1, 3], [2]), strict=True):
        expected -= sum(own[c].max().log() for c in present) / len(present) / 2
        expected -= sum((1 - own[c].max()).log() for c in absent) / len(absent) / 2
    reference.assert_same_loss(
        terms("ImageLevelLoss", logits, None, samples)["image_level"], expected, logits
    )
    prior, labels = torch.rand(2, 3, 3), torch.full((2, 3, 3), U)
    labels[0, 0] = 255
    for sample, own in zip(samples, prior, strict=True):
        sample.prior = PixelData(data=own[None])
    expected = per_image_mean(
        -prior * q[:, 1:].sum(1).log() - (1 - prior) * q[:, 0].log(), labels == U
    )
    reference.assert_same_loss(
        terms("ObjectnessLoss", logits, labels, samples)["objectness"], expected, logits
    )


def test_pdml_compares_points_across_images():
    maps, labels = torch.randn(3, 4, 2, 2, requires_grad=True), torch.full((3, 4, 4), U)
    points = [(0, 0, 0, 1), (0, 3, 3, 2), (1, 0, 2, 1), (1, 2, 0, 2), (2, 1, 1, 3)]
    for image, row, column, label in points:
        labels[image, row, column] = label

    def distance(a, b):
        return (
            maps[a[0], :, a[1] // 2, a[2] // 2].double() - maps[b[0], :, b[1] // 2, b[2] // 2]
        ).norm()

    pairs = [(a, p) for a in points for p in points if a[0] != p[0] and a[3] == p[3]]
    triplets = [(a, p, n) for a, p in pairs for n in points if a[0] != n[0] and a[3] != n[3]]
    expected = 0.8 * sum(distance(a, p) for a, p in pairs) / len(pairs)
    expected += sum((distance(a, p) - distance(a, n) + 1).relu() for a, p, n in triplets) / len(
        triplets
    )
    reference.assert_same_loss(
        sum(terms("PointDistanceLoss", None, labels, [], [maps], margin=1).values()), expected, maps
    )
    assert sum(terms("PointDistanceLoss", None, labels.fill_(U), [], [maps]).values()) == 0


def test_the_crf_agrees_with_exact_mean_field():
    truth = (torch.arange(32)[:, None] + torch.arange(32) > 28).long()
    colours = (60 + 90 * truth + 3 * torch.randn(3, 32, 32)).double()
    logits = (F.one_hot(truth).permute(2, 0, 1) + 1.2 * torch.randn(2, 32, 32)).double()
    places = torch.cartesian_prod(*[torch.arange(32.0).double()] * 2)
    messages = 0
    for weight, points in ((3, places), (4, torch.cat([places / 67, colours.flatten(1).T / 3], 1))):
        kernel = (-(torch.cdist(points, points) ** 2) / 2).exp()
        messages = messages + weight * kernel / (kernel.sum(0) * kernel.sum(0)[:, None]).sqrt()
    exact = logits.flatten(1).softmax(0)
    for _ in range(10):
        exact = (logits.flatten(1) + exact @ messages).softmax(0)
    ours = dense_crf(logits, colours, CrfSettings()).flatten(1)
    assert (ours.argmax(0) == exact.argmax(0)).float().mean() > 0.98
    assert (logits.argmax(0).flatten() == exact.argmax(0)).float().mean() < 0.8


def test_scales_vote_by_their_maximum():
    images = torch.randn(1, 3, 8, 8)
    small = reference.upsample(reference.upsample(images, (4, 4)), (8, 8)).float()
    torch.testing.assert_close(
        Inference(scales=[1, 0.5]).logits(lambda x: x, images), images.maximum(small)
    )


def test_a_crf_and_scales_serve_any_segmentor(quick_run):
    keys = {"model.test_cfg": dict(scales=[1, 1.5], crf=dict(iterations=2))}
    (entry,) = mmcil.evaluate(
        quick_run / "run_config.py", quick_run / "step_1/final.pth", options=keys
    )["steps"]
    assert 0 < entry["metrics"]["all"] != entry["metrics"]["crf/all"] > 0
    assert entry["metrics"]["all"] < entry["metrics"]["pixel_accuracy"] < 100


def write_clicks(voc, **changes):
    clicks = {f"train_{n:02}": [dict(x=12, y=5, cls=n * 3 % 20 + 1, rank=1)] for n in range(40)}
    (voc / "clicks.json").write_text(json.dumps({**clicks, **changes}), encoding="utf-8-sig")
    return str(voc / "clicks.json")


def config(voc, name="unlabeled_loss/voc_points", pipeline=None, **scenario):
    cfg = mmcil.load_config(
        on_tiny_model(name), {f"scenario.{k}": v for k, v in scenario.items()}, data_root=voc
    )
    if pipeline is not None:
        cfg.train_dataloader.dataset.pipeline[2:-1] = pipeline
    return cfg


def first_labels(cfg, step=0):
    return step_data(cfg, step)[0]["data_samples"].gt_sem_seg.data[0]


@pytest.mark.parametrize(
    "pipeline",
    [
        [
            dict(type="RandomScaledCrop", size=24, scale=(0.2, 2.5)),
            dict(type="RandomFlip", prob=0.5),
        ],
        [dict(type="RandomResizedSquare", size=12, area=(0.2, 1))],
        [
            dict(type="RandomResize", scale=(40, 32), ratio_range=(0.3, 2.0)),
            dict(type="RandomRotate", prob=0.5, degree=40),
            dict(type="RandomCrop", crop_size=(24, 24)),
            dict(type="Pad", size=(24, 24)),
        ],
    ],
)
def test_a_click_survives_augmentation_as_one_pixel_in_its_place(pipeline, voc):
    # The image's colours say where each pixel was.
    rows, columns = np.mgrid[:32, :40]
    Image.fromarray(np.dstack([0 * rows, rows * 6, columns * 6]).astype(np.uint8)).save(
        voc / "JPEGImages/train_00.jpg", quality=100
    )
    clicks = write_clicks(voc, train_00=[dict(x=17.6, y=14.2, cls=7)])
    data, kept = step_data(config(voc, pipeline=pipeline, annotations=clicks), 0), 0
    for seed in range(40):
        item = data[Draw(0, seed)]
        labels, places = item["data_samples"].gt_sem_seg.data[0], item["inputs"][:2].float() / 6
        distances = (places - torch.tensor([17, 14]).view(2, 1, 1)).abs().amax(0)
        assert set(labels.unique().tolist()) <= {7, U, 255}
        assert (labels == 7).sum() <= 1
        assert (distances[labels == 7] < 4).all()
        assert (labels == 7).any() or not (
            distances[1:-1, 1:-1][labels[1:-1, 1:-1] == U] < 0.5
        ).any()
        assert item["data_samples"].image_classes == [7]
        kept += int((labels == 7).sum())
    assert kept > 20


def test_padding_is_not_unlabelled(voc):
    pipeline = [dict(type="RandomScaledCrop", size=48, scale=(1, 1))]
    labels = first_labels(config(voc, pipeline=pipeline, annotations=write_clicks(voc)))
    assert ((labels == 255).sum(), labels[8 + 5, 4 + 12]) == (48 * 48 - 32 * 40, 1)


def test_odd_clicks_are_handled_and_counted(voc, capsys):
    odd = dict(train_00=[dict(x=3.5, y=2, cls="Bird"), dict(x=40, y=2, cls=4)], train_01=[])
    cfg = config(voc, pipeline=[], annotations=write_clicks(voc, **odd))
    mmcil.train(cfg, dry_run=True)
    said = capsys.readouterr().out
    assert all(
        x in said
        for x in ("39 training", "Of 40 clicks, 1 lie between", "1 lie outside", "1 images have no")
    )
    assert (
        (first_labels(cfg) < U).nonzero().tolist(),
        step_data(cfg, 0)[0]["data_samples"].image_classes,
    ) == ([[2, 3]], [3, 4])


def test_a_later_step_sees_only_its_own_clicks(voc):
    clicks = write_clicks(voc, train_00=[dict(x=1, y=1, cls=3), dict(x=2, y=2, cls=17)])
    labels = first_labels(config(voc, "unlabeled_loss/voc_15-5_points", [], annotations=clicks), 1)
    assert labels.unique().tolist() == [17, U]


def write_scribbles(voc, tag="plane"):
    (voc / "scribbles").mkdir()
    points = "<point><X>5</X><Y>10</Y></point><point><X>99</X><Y>10</Y></point>"
    for n in range(40):
        strokes = f"<polygon><tag>{tag if n == 0 else 'cat'}</tag>{points}</polygon>"
        strokes += "<polygon><tag>background</tag><point><X>20</X><Y>10</Y></point></polygon>"
        (voc / f"scribbles/train_{n:02}.xml").write_text(f"<annotation>{strokes}</annotation>")
    return str(voc / "scribbles")


def test_scribbles_read_alike_from_xml_and_png(voc):
    cfg = config(voc, "pce/voc_scribbles", [], annotations=write_scribbles(voc))
    expected = torch.full((32, 40), U)
    expected[9:12, 4:], expected[9:12, 19:22] = 1, 0
    assert torch.equal(first_labels(cfg), expected)
    (voc / "scribbles/train_00.xml").unlink()
    Image.fromarray(expected.where(expected != U, 255).byte().numpy()).save(
        voc / "scribbles/train_00.PNG"
    )
    assert torch.equal(first_labels(cfg), expected)


def test_an_unknown_scribble_tag_names_its_file(voc):
    with pytest.raises(InputError, match=r"train_00.xml names the unknown class 'plain'"):
        first_labels(config(voc, "pce/voc_scribbles", annotations=write_scribbles(voc, "plain")))


def test_ade_point_maps_need_no_annotation_folder(tmp_path):
    root, points = write_ade(tmp_path), np.zeros((32, 40), int)
    shutil.rmtree(root / "annotations/training")
    (root / "points").mkdir()
    points[3, 4] = 150
    for n in range(60):
        np.save(root / f"points/ADE_{n:03}.npy", points)
    labels = first_labels(config(root, "pce/ade_points", [], annotations=str(root / "points")))
    assert (labels[3, 4], (labels == U).sum()) == (149, 32 * 40 - 1)


@pytest.mark.parametrize("kind", ["points", "scribbles"])
def test_drawn_labels_are_seeded_sparse_and_true(kind, voc):
    drawn = [
        first_labels(config(voc, pipeline=[], labels=kind, annotations=None, drawing_seed=s))
        for s in (0, 0, 1)
    ]
    truth = torch.tensor(np.asarray(Image.open(voc / "SegmentationClass/train_00.png")))
    marked = drawn[0] != U
    assert torch.equal(drawn[0], drawn[1]) and not torch.equal(drawn[0], drawn[2])
    assert torch.equal(drawn[0][marked], truth[marked].long())
    assert drawn[0][marked].unique().tolist() == [0, 1, 2, 8][kind == "points" :]
    assert marked.float().mean() < 0.4


@pytest.mark.parametrize(
    "name",
    [
        "unlabeled_loss/voc_points",
        "pce_bkg/voc_scribbles",
        "pdml/voc_points",
        "image_level/voc_points_objectness",
    ],
)
def test_training_opens_no_dense_mask(name, voc, tmp_path):
    annotations = write_scribbles(voc) if "scribbles" in name else write_clicks(voc)
    (voc / "priors").mkdir()
    for mask in voc.glob("SegmentationClass/train_*"):
        mask.unlink()
        Image.new("L", (40, 32), 200).save(voc / "priors" / mask.name)
    cfg = config(voc, name, annotations=annotations, prior_maps=str(voc / "priors"))
    cfg.train_cfg, cfg.default_hooks.logger.interval = dict(max_iters=3), 1
    assert mmcil.train(cfg, tmp_path / "run")["protocol"]["annotations"] == "files"
    assert len([key for key in logged(tmp_path / "run/step_0") if "loss_" in key]) >= 2


def test_held_out_images_stay_out_of_a_weak_step(voc):
    cfg = config(voc, "unlabeled_loss/voc_15-5_points", annotations=write_clicks(voc), holdout=0.3)
    held = set(step_data(cfg, 1, "val_dataloader").images)
    clicked = {n for n in range(40) if n * 3 % 20 >= 15}
    assert held & clicked
    assert set(step_data(cfg, 1).images) == clicked - held
