import json
import shutil
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import reference
import torch
import torch.nn.functional as F
from mmengine.registry import PARAM_SCHEDULERS
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from PIL import Image
from support import (
    PROBED,
    Probe,
    logged,
    on_tiny_model,
    step_data,
    step_of,
    weights,
    write_coco_stuff,
)

import mmcil
from mmcil.engine.speed.options import Speed
from mmcil.errors import InputError
from mmcil.functional import activation_maps, localisation
from mmcil.scenario import ClassList, Scenario
from mmcil.seg import Batch, Outputs
from mmcil.seg.methods.tags.localiser import Localiser


def sigmoid_loss(z, wanted):
    return wanted * (1 + (-z).exp()).log() + (1 - wanted) * (1 + z.exp()).log()


def plain_pooling(z):
    m = reference.softmax(z)
    area = m.mean((2, 3))
    return (m * z).sum((2, 3)) / (1 + m.sum((2, 3))) + (1 - area) ** 3 * (0.01 + area).log()


def plain_pamr(masks, colours):
    """One image, pixel by pixel."""
    height, width = masks.shape[1:]
    steps = torch.zeros(height * width, height * width, dtype=torch.float64)
    for y, x in product(range(height), range(width)):
        places = [
            (min(max(y + d * i, 0), height - 1), min(max(x + d * j, 0), width - 1))
            for d in (1, 2, 4, 8, 12)
            for i, j in product((-1, 0, 1), repeat=2)
            if i or j
        ]
        around = torch.stack([colours[:, i, j] for i, j in places]).double()
        sigma = torch.cat([around, colours[:, y, x].expand(5, 3)]).std(0)
        affinity = (-(around - colours[:, y, x]).abs() / (1e-8 + 0.1 * sigma)).mean(1).softmax(0)
        for (i, j), share in zip(places, affinity, strict=True):
            steps[y * width + x, i * width + j] += share
    return (masks.double().flatten(1) @ steps.matrix_power(10).T).view(masks.shape)


def test_pamr():
    masks, colours = torch.rand(2, 3, 5, 14).softmax(1), torch.rand(2, 3, 5, 14)
    expected = torch.stack([plain_pamr(*pair) for pair in zip(masks, colours, strict=True)])
    torch.testing.assert_close(
        localisation.refine(masks, colours).double(), expected, rtol=1e-4, atol=1e-6
    )


def plain_sss(z, refined, tags):
    total = 0
    for own, masks, present in zip(z, refined, tags, strict=True):
        claims = {c: masks[c] > max(0.2, (0.6 if c else 0.7) * masks[c].max()) for c in present}
        kept = {
            c: claim & (sum(x.int() for x in claims.values()) == 1) for c, claim in claims.items()
        }
        n = sum(pixels.sum().item() for pixels in kept.values())
        if all(pixels.any() for pixels in kept.values()):
            log_q = reference.softmax(own[None])[0].log()
            total -= sum(
                (n - p.sum().item()) / (1 + n) * log_q[c][p].sum() for c, p in kept.items()
            )
    return total / z[:, 0].numel()


@pytest.mark.parametrize("prior", ["sigmoid", "softmax", "fixed", "none"])
def test_wilsons_terms(prior):
    # Three old channels and two new ones. Three colours divide the image, as the logits do.
    regions = F.one_hot(torch.tensor([0, 0, 3, 3, 4, 4]), 5).T.view(1, 5, 1, 6).expand(3, 5, 4, 6)
    images = 80 * regions[:, [0, 3, 4]] + torch.rand(3, 3, 4, 6)
    present = [[0, 3], [0, 3, 4], [0, 4]]
    maps = (4 * regions + torch.randn(3, 5, 4, 6)).requires_grad_()
    maps.data[2, 4] -= 30  # So that this image's class claims nothing.
    student, teacher = (
        torch.randn(3, 5, 4, 6, requires_grad=True),
        2 * regions[:, :3] + torch.randn(3, 3, 4, 6),
    )
    loss = MODELS.build(
        dict(type="WilsonLoss", classes=5, first_supervised=3, alpha=0.3, prior=prior)
    )
    loss.localiser = Localiser(1, 1)
    del loss.localiser[:]  # So that its logits are the given maps.
    head = SimpleNamespace(_transform_inputs=lambda levels: levels[0])
    model = SimpleNamespace(decode_head=head, speed=Speed(precision="fp32"), colours=lambda x: x)
    samples = [SegDataSample(metainfo=dict(image_classes=own[1:])) for own in present]
    batch = Batch(images, None, samples, Outputs([maps], student), Outputs([], teacher))
    terms = loss(model, batch)

    z, t = maps.double(), teacher.double()
    constant = torch.tensor([1.0, -500, -500]).view(1, 3, 1, 1).expand(3, 3, 4, 6)
    z = {"fixed": torch.cat([t, z[:, 3:]], 1), "none": torch.cat([constant, z[:, 3:]], 1)}.get(
        prior, z
    )
    tags = torch.tensor([[c in own for c in range(5)] for own in present]).double()
    reference.assert_same_loss(
        terms["cls"], sigmoid_loss(plain_pooling(z)[:, 3:], tags[:, 3:]).mean(), maps
    )
    omega, m = t.sigmoid(), reference.softmax(z).detach()
    if prior == "sigmoid":
        reference.assert_same_loss(terms["loc"], sigmoid_loss(z[:, :3], omega).mean(), maps)
    elif prior == "softmax":
        expected = -(reference.softmax(t) * reference.softmax(z)[:, :3].log()).sum(1).mean()
        reference.assert_same_loss(terms["loc"], expected, maps)
    else:
        assert terms["loc"] == 0
    refined = [plain_pamr(*pair) for pair in zip(m, images / 255, strict=True)]
    reference.assert_same_loss(terms["sss"], plain_sss(z, refined, present), maps)
    assert terms["sss"] > 0
    f = m * tags[..., None, None]
    q = 0.3 * reference.one_hot(f.argmax(1), 5) + 0.7 * f
    targets = torch.cat([torch.min(omega[:, :1], q[:, :1]), omega[:, 1:], q[:, 3:]], 1)
    expected = sigmoid_loss(student.double(), targets).sum(1).mean((1, 2))
    reference.assert_same_loss(terms["seg"], expected.sum() / (3 + 1e-5), student)
    # With hard labels, the image whose class wins no pixel is rejected.
    loss.alpha, targets = (
        1,
        torch.cat(
            [
                omega[:, :1] * (f.argmax(1) == 0)[:, None],
                omega[:, 1:],
                reference.one_hot(f.argmax(1), 5)[:, 3:],
            ],
            1,
        ),
    )
    expected = sigmoid_loss(student.double(), targets).sum(1).mean((1, 2))[:2]
    reference.assert_same_loss(loss(model, batch)["seg"], expected.sum() / (2 + 1e-5), student)


def test_the_loss_on_offline_masks():
    logits, teacher = torch.randn(2, 5, 3, 3, requires_grad=True), torch.randn(2, 3, 3, 3)
    labels = torch.tensor([0, 3, 4, 255])[torch.randint(4, (2, 9, 9))]
    omega, hard = reference.upsample(teacher, (9, 9)).sigmoid(), reference.one_hot(labels, 5)
    targets = torch.cat([torch.min(omega[:, :1], hard[:, :1]), omega[:, 1:], hard[:, 3:]], 1)
    expected = (
        sigmoid_loss(reference.upsample(logits, (9, 9)), targets).sum(1) * (labels != 255)
    ).mean()
    ours = MODELS.build(dict(type="PseudoMaskLoss"))(logits, labels, teacher_logits=teacher)
    reference.assert_same_loss(ours, expected, logits)


def test_the_losses_of_cam_seam_and_eps():
    maps, other = (3 * torch.randn(2, 3, 4, 4)).requires_grad_(), torch.rand(2, 3, 4, 4)
    tags, z = torch.tensor([[1.0, 1, 0], [1, 1, 1]]), maps.double()

    def check(ours, per_image):
        reference.assert_same_loss(ours, (per_image(0) + per_image(1)) / 2, maps, 1e-4)

    check(
        activation_maps.tag_loss(maps, tags),
        lambda b: sum(sigmoid_loss(z[b, c].mean(), tags[b, c]) for c in (1, 2)) / 2,
    )
    shifted = z + 4
    check(
        activation_maps.quiet_quarter_loss(maps + 4, tags),
        lambda b: (
            torch.max(shifted[b, 1], shifted[b, 2] * tags[b, 2])
            .flatten()
            .sort()[0][:4]
            .relu()
            .mean()
        ),
    )

    def crossed(b):
        first_wins = other[b, 1] > other[b, 2]
        target = [1 - other[b, 1:].amax(0), other[b, 1] * first_wins, other[b, 2] * ~first_wins]
        return (torch.stack(target) - z[b]).abs().flatten().sort()[0][-9:].mean()

    check(activation_maps.cross_view_loss(maps, other), crossed)

    def correlated(b):
        pixels = z[b].flatten(1).T
        affinity = F.cosine_similarity(pixels[:, None], pixels, dim=2).relu()
        return sum(
            (other[b].flatten(1) * row / row.sum()).sum(1).square().sum() for row in affinity
        )

    check(activation_maps.correlate(other, maps).square().sum() / 2, correlated)
    check(
        activation_maps.peak_normalised(maps).sum() / 2,
        lambda b: sum(((x.relu() - 1e-5).relu() / (x.max() + 1e-5)).sum() for x in z[b]),
    )
    saliency = (maps[:, 1:2] > 0).float()

    def joined(b):
        q = reference.softmax(z)[b]
        own = [c for c in (1, 2) if tags[b, c]]
        salient = [c for c in own if saliency[b, 0][q[c] > 0.5].mean() > 0.6]
        background = q[0] + sum(q[c] for c in own if c not in salient)
        return (
            (0.5 * sum(q[c] for c in salient) + 0.5 * (1 - background) - saliency[b, 0]) ** 2
        ).mean()

    check(activation_maps.saliency_loss(maps, saliency, tags, 0.6), joined)


def test_wide_resnet_loads_inplace_abn_weights(tmp_path):
    with torch.device("meta"):
        full = MODELS.build(dict(type="WideResNet38"))
        levels = full(torch.zeros(2, 3, 64, 64))
    assert [tuple(level.shape[1:]) for level in levels] == [(512, 8, 8), (1024, 8, 8), (4096, 8, 8)]
    assert round(sum(p.numel() for p in full.parameters()) / 1e6) == 105
    saved = {
        "module.mod1.conv1.weight": torch.ones(64, 3, 3, 3),
        "module.mod2.block1.convs.bn2.weight": -torch.ones(128),
        "module.mod2.block1.proj_conv.weight": torch.ones(128, 64, 1, 1),
        "module.classifier.fc.bias": torch.ones(3),
    }
    torch.save({"state_dict": saved}, tmp_path / "w.pth")
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "w.pth"))
    small = MODELS.build(dict(type="WideResNet38", blocks=(1, 0, 0, 0, 0, 0), init_cfg=start))
    small.init_weights()
    assert small.mod1.conv1.weight.eq(1).all() and small.mod2.block1.proj_conv.weight.eq(1).all()
    torch.testing.assert_close(
        small.mod2.block1.convs.bn2.weight.data, torch.full((128,), 1 + 1e-5)
    )


def test_the_rate_drops_to_where_a_decay_from_the_start_would_be():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    listed = mmcil.load_config("wilson/voc_15-5").later_steps.param_scheduler
    drop, decay = (
        PARAM_SCHEDULERS.build(s, default_args=dict(optimizer=optimizer, epoch_length=50))
        for s in listed
    )
    for epoch in range(40):
        assert optimizer.param_groups[0]["lr"] == pytest.approx(
            1 if epoch < 5 else (1 - epoch / 40) ** 0.9, abs=1e-3
        )
        for _ in range(50):
            optimizer.step(), decay.step()
        drop.step()


def test_the_published_10_10_counts(shared):
    listed = json.loads((shared / "data/protocols/voc_train_aug_classes.json").read_text())
    classes = ClassList({0: "background", **{c: f"class {c}" for c in range(1, 21)}})
    class_sets = [set(present) for present in listed.values()]
    for setting, counts in (("overlapped", [6139, 6876]), ("disjoint", [3706, 6876])):
        scenario = Scenario.from_config(
            mmcil.load_config("wilson/voc_10-10", {"scenario.setting": setting}).scenario
        )
        assert [
            len(scenario.selection(classes, i).candidates(class_sets, list(listed))) for i in (0, 1)
        ] == counts


def config(root, name="wilson/voc_15-5", **options):
    return mmcil.load_config(on_tiny_model(name), options, data_root=root)


def test_coco_to_voc_has_81_channels_and_two_scores(voc, tmp_path):
    cfg = config(
        write_coco_stuff(tmp_path / "coco"), "wilson/coco-to-voc", second_data_root=str(voc)
    )
    data = step_data(cfg, 1)
    in_voc = [5, 2, 16, 9, 44, 6, 3, 17, 62, 21, 67, 18, 19, 4, 1, 64, 20, 63, 7, 72]
    assert data.catalog.value_tables[0][1:21].tolist() == in_voc
    assert data.step.outputs[61:] == sorted(in_voc)
    assert (data.step.outputs[:3], data.step.outputs[60]) == ([0, 8, 10], 90)
    assert [data.step.names[c] for c in data[0]["data_samples"].image_classes] == [
        "bicycle",
        "airplane",
        "cat",
    ]
    assert not any(
        set(in_voc) & step_data(cfg, 0).catalog.class_sets[i] for i in step_data(cfg, 0).images
    )
    first, second = mmcil.train(cfg, tmp_path / "run", smoke=True)["steps"]
    assert "second/new" in second["metrics"] and "second/new" not in first["metrics"]
    assert second["second/per_class"]["cat"] is not None


def test_converted_coco_maps_are_noticed(tmp_path):
    root = write_coco_stuff(tmp_path)
    for path in root.glob("annotations/train2017/*"):
        Image.new("L", (40, 32), 80).save(path)
    with pytest.raises(InputError, match="seem to have been converted"):
        step_data(config(root, "ft/coco-to-voc"), 0)


CLEAN = "train_00,sheep,sofa,cat\ntrain_01,sofa\ntrain_02\ntrain_03,cat\n"


def tags_of(voc, annotations, **options):
    data = step_data(config(voc, **{"scenario.annotations": str(annotations)}, **options), 1)
    return {
        data.catalog.names[image]: data[i]["data_samples"].image_classes
        for i, image in enumerate(data.images)
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffimage;tags\r\nTRAIN_00.JPG; Sheep ;SOFA\r\n"
        "\r\n;\r\ntrain_01;sofa\r\ntrain_02;\r\nval_00;cat",
        "train_00\tsheep sofa\ntrain_01\tsofa\ntrain_02\tbackground",
        "train_00 sheep\ntrain_00 sofa\ntrain_01 18\ntrain_02",
        'file,labels\na/train_00.jpg,"sheep,sofa"\na\\train_01.jpg,"sofa"\ntrain_02.jpg,""',
        "sofa,sheep,file\n1,1,train_00\n1,0,train_01\n0,0,train_02",
        "sheep,sofa,train_00\nsofa,train_01\n,train_02",
        "image,sofa,sheep\ntrain_00,1,1\ntrain_01,1,0\ntrain_02,0,0",
    ],
)
def test_a_tag_file_reads_however_it_was_saved(text, voc):
    (voc / "tags.csv").write_bytes(text.encode())
    assert tags_of(voc, voc / "tags.csv") == {
        "train_00": [17, 18],
        "train_01": [18],
        "train_02": [],
    }


def test_old_tags_and_one_folder_per_class(voc):
    for name, image in (("Sheep", 0), ("sofa", 0), ("cat", 0), ("train", 1)):
        (voc / "tags" / name).mkdir(parents=True)
        shutil.copy(voc / f"JPEGImages/train_0{image}.jpg", voc / "tags" / name / "1.jpg")
    found = tags_of(voc, voc / "tags", **{"scenario.old_tags": True})
    assert (found["train_00"], found["train_01"]) == ([8, 17, 18], [19])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("train_00,sofa\ntrain_01,shep", {}, "Line 2 of .*tags.csv names the unknown class 'shep'"),
        ("train_00,sofa\ntrain_01,sofa", {}, "Every image of step 1 has the same tags, sofa"),
        ("other,sofa", {}, "tags none of the training images"),
        (CLEAN, {"method.first_step": None}, "sigmoid scores, but step 0 trains a softmax"),
        (
            CLEAN,
            {"scenario.labels": "masks", "scenario.annotations": None},
            "WilsonLoss learns from weak labels",
        ),
    ],
)
def test_bad_input_is_named(text, options, message, voc):
    (voc / "tags.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        mmcil.train(
            config(voc, **{"scenario.annotations": str(voc / "tags.csv"), **options}),
            smoke=True,
            dry_run=True,
        )


def test_a_tag_step_runs_with_every_training_mask_removed(voc, tmp_path):
    (voc / "tags.csv").write_text(CLEAN)
    cfg = config(
        voc, **{"scenario.annotations": str(voc / "tags.csv"), "method.hooks.warm_up.epochs": 0}
    )
    mmcil.train(cfg, tmp_path / "base", smoke=True, last_step=0)
    for mask in voc.glob("SegmentationClass/train_*"):
        mask.unlink()
    assert (
        mmcil.train(cfg, tmp_path / "run", smoke=True, base=tmp_path / "base")["steps"][1][
            "train_images"
        ]
        == 3
    )
    assert logged(tmp_path / "run/step_1")["loss_seg"] > 0
    assert weights(tmp_path / "run").keys() == weights(tmp_path / "run", 0).keys()


def test_pseudo_labels_wait_for_the_warm_up_in_each_tag_step(tmp_path, monkeypatch):
    logs = []

    def record(runner):
        if step_of(runner):
            logs.append(runner.message_hub.get_scalar("train/loss_seg").data[0])

    monkeypatch.setattr(Probe, "calls", {"after_train": record})
    options = {**PROBED, "scenario.task": "2-2", "method.hooks.warm_up.epochs": 1}
    mmcil.train("wilson/shapes", tmp_path, options=options)
    assert [(log > 0).tolist() for log in logs] == [
        [False] * (len(log) // 2) + [True] * (len(log) // 2) for log in logs
    ]
    assert len(logs) == 2


@pytest.mark.parametrize("method", ["cam", "ss", "seam", "eps"])
def test_offline_baselines_write_masks_and_start_again(method, voc, tmp_path):
    frozen = {
        "method.stages.train.optim_wrapper.optimizer.lr": 0,
        "method.stages.write.hooks.masks.scales": [1, 1.5],
    }
    cfg = config(voc, f"{method}/voc_15-5", **frozen)
    mmcil.train(cfg, tmp_path / "run", smoke=True)
    data = step_data(mmcil.load_config(cfg, {"smoke": True}), 1, stage=0)
    for image in data.images:
        mask = np.asarray(
            Image.open(tmp_path / f"run/step_1/pseudo_masks/{data.catalog.names[image]}.png")
        )
        assert mask.shape == (32, 40)
        assert set(mask.ravel()) <= {0} | {c for c in data.catalog.class_sets[image] if c > 15}
    generator = torch.load(tmp_path / "run/step_1/generate/final.pth")["state_dict"]
    base, final = (weights(tmp_path / "run", step)["backbone.conv1.weight"] for step in (0, 1))
    assert torch.equal(base, final) and not torch.equal(base, generator["backbone.conv1.weight"])


def test_outside_masks_take_the_generators_place(voc):
    shutil.copytree(voc / "SegmentationClass", voc / "given")
    cfg = config(voc, "cam/voc_15-5_given_masks", **{"scenario.pseudo_masks": str(voc / "given")})
    cfg.train_dataloader.dataset.pipeline[2:-1] = []
    data = step_data(cfg, 1)
    assert data[0]["data_samples"].gt_sem_seg.data[0, 0, ::8].tolist() == [0, 0, 0, 0, 17]
    (voc / "given/train_03.png").unlink()
    with pytest.raises(InputError, match=r"given/train_03.png is missing"):
        mmcil.train(cfg, dry_run=True)
