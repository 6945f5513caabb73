import json

import numpy as np
import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from mmseg.apis import init_model
from mmseg.registry import MODELS
from PIL import Image
from support import (
    PROBED,
    QUICK,
    Probe,
    assert_identical,
    on_tiny_model,
    step_data,
    weights,
    write_coco_stuff,
)
from torch import nn

import mmcil
from mmcil.engine.training.normalisation import BatchRenorm2d, set_normalisation
from mmcil.errors import InputError
from mmcil.functional.pooling import masked_means
from mmcil.scenario import ClassList, Scenario
from mmcil.seg.data import transforms

METHODS = ["pifs", "wi", "dwi", "rt", "amp", "spn", "ft", "lwf", "ilt", "mib"]
SHORT = {**QUICK, "later_steps.train_cfg.max_iters": 3}
WEIGHT = "decode_head.conv_seg.weight"


def voc_config(voc, name="pifs/voc_fewshot_ss", **scenario):
    options = {f"scenario.{key}": value for key, value in scenario.items()}
    return mmcil.load_config(on_tiny_model(name), options, data_root=voc)


def unit(vectors, dim=0):
    return vectors / vectors.square().sum(dim, keepdim=True).sqrt()


@given(*(st.integers(1, 6),) * 2, *(st.integers(1, 23),) * 2, st.booleans(), st.booleans())
def test_pooling_equals_upsampling_first(h, w, height, width, normalise, align_corners):
    features = torch.randn(8, h, w, requires_grad=True)
    masks = torch.rand(2, height, width) < 0.4
    masks[:, 0, 0] = True
    full = reference.upsample(features[None], (height, width), align_corners)[0]
    expected = torch.stack([(unit(full) if normalise else full)[:, m].mean(1) for m in masks])
    ours, probe = masked_means(features, masks, normalise, align_corners), torch.randn(2, 8)
    torch.testing.assert_close(ours.double(), expected, rtol=1e-4, atol=1e-5)
    gradients = (torch.autograd.grad((x * probe).sum(), features)[0] for x in (ours, expected))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


def test_cosine_scores_and_prototype_distillation():
    classifier = MODELS.build(dict(type="CosineClassifier", layer=nn.Conv2d(6, 4, 1)))
    features, teacher = torch.randn(2, 6, 3, 3, requires_grad=True), 3 * torch.randn(2, 4, 3, 3)
    prototypes = unit(classifier.weight.double().flatten(1), 1)
    scores = 10 * torch.einsum("cd,bdhw->bchw", prototypes, unit(features.double(), 1))
    q, p = (reference.softmax(reference.upsample(x, (9, 9))) for x in (scores, teacher))
    loss = MODELS.build(dict(type="PrototypeDistillationLoss", classes=4, loss_weight=10))
    ours = loss(classifier(features), torch.full((2, 9, 9), 255), teacher_logits=teacher)
    reference.assert_same_loss(ours, -10 * (p * q.log()).mean(), features)
    labels, alignment = (
        torch.randint(4, (2, 3, 3)),
        MODELS.build(dict(type="PrototypeAlignmentLoss")),
    )
    reference.assert_same_loss(
        alignment(classifier(features), labels), -scores.gather(1, labels[:, None]).mean(), features
    )


@pytest.mark.parametrize("shape", [(3, 4, 5, 2), (2, 4, 1, 1)])
def test_batch_renormalisation(shape):
    layer, maps, probe = (
        BatchRenorm2d(4),
        (2 * torch.randn(shape) + 1).requires_grad_(),
        torch.randn(shape),
    )
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        tensor.data.uniform_(0.5, 2)
    before = {key: value.clone() for key, value in layer.state_dict().items()}
    x, (gamma, beta, mean, variance) = (
        maps.double(),
        (
            t.double().view(4, 1, 1)
            for t in (layer.weight, layer.bias, layer.running_mean, layer.running_var)
        ),
    )
    mu = x.mean((0, 2, 3), keepdim=True)
    sigma, running = (
        (((x - mu) ** 2).mean((0, 2, 3), keepdim=True) + 1e-5).sqrt(),
        (variance + 1e-5).sqrt(),
    )
    expected = (
        gamma * ((x - mu) / sigma * (sigma / running).detach() + ((mu - mean) / running).detach())
        + beta
    )
    ours = layer(maps)
    torch.testing.assert_close(ours.double(), expected, rtol=1e-4, atol=1e-5)
    for wrt in (maps, layer.weight, layer.bias):
        got, want = (
            torch.autograd.grad((y * probe).sum(), wrt, retain_graph=True)[0]
            for y in (ours, expected)
        )
        torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-4)
    assert_identical(dict(layer.state_dict()), before)
    plain = nn.BatchNorm2d(4).eval()
    plain.load_state_dict(layer.state_dict())
    torch.testing.assert_close(plain(maps), ours)
    torch.testing.assert_close(plain(maps[:1, :, :1, :1]), layer(maps[:1, :, :1, :1]))


@pytest.mark.parametrize(("kind", "uses_batch"), [("frozen", False), ("unrecorded", True)])
def test_the_other_normalisations_keep_their_statistics(kind, uses_batch):
    layer = nn.BatchNorm2d(2)
    set_normalisation(layer, kind)
    assert (layer(torch.randn(4, 2, 3, 3) + 5).mean() < 1) == uses_batch
    assert not layer.running_mean.any()


@pytest.fixture(scope="module")
def pifs(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("pifs")
    return folder, mmcil.train("pifs/shapes", folder, options=SHORT)


def shot_features(folder):
    """Yield each new class's label, and its shots' upsampled features and masks, in float64."""
    model = init_model(folder / "step_0/config.py", str(folder / "step_0/final.pth"), "cpu")
    data = step_data(mmcil.load_config(folder / "run_config.py"), 1, "test_dataloader", stage=0)
    for index, (_, label) in enumerate(data.shots):
        item = data[index]
        image = model.data_preprocessor({"inputs": [item["inputs"]]})["inputs"]
        features = reference.upsample(model.outputs(image).head_features.detach(), (64, 64))[0]
        yield label, features, item["data_samples"].gt_sem_seg.data[0]


def test_pifs_imprints_distils_from_that_and_keeps_its_statistics(pifs):
    folder, run = pifs
    base, final = weights(folder, 0), weights(folder, 1)
    imprinted = torch.load(folder / "step_1/imprint/final.pth")["state_dict"][WEIGHT].flatten(1)
    sums = {5: 0, 6: 0}
    for label, features, labels in shot_features(folder):
        sums[label] += unit(unit(features)[:, labels == label].sum(1))
    expected = torch.stack([unit(total) for total in sums.values()]).float()
    torch.testing.assert_close(imprinted, torch.cat([base[WEIGHT].flatten(1), expected]))
    assert Config.fromfile(folder / "step_1/config.py").model.teacher.checkpoint.endswith(
        "imprint/final.pth"
    )
    statistics = [key for key in base if "running" in key]
    assert_identical(*([state[key] for key in statistics] for state in (base, final)))
    assert not torch.equal(base["backbone.conv1.weight"], final["backbone.conv1.weight"])
    entry = run["steps"][1]
    old, new, hm = (entry["metrics"][key] for key in ("old", "new", "hm"))
    assert new > 0
    assert hm == pytest.approx(2 * old * new / (old + new))
    assert [len(names) for names in entry["shots"].values()] == [2, 2]
    assert entry["effective_batch"] == 4


def with_method(name, folder, **options):
    cfg = mmcil.load_config(folder / "run_config.py")
    cfg.method = mmcil.load_config(f"{name}/voc_fewshot_ss").method
    return mmcil.load_config(cfg, options)


def test_dwi_learns_its_scale_on_the_shared_base(pifs, tmp_path):
    episodes = "method.first_step.refinements.episodes"
    short = {
        f"{episodes}.train_cfg.max_iters": 3,
        f"{episodes}.train_dataloader.batch_size": 4,
        "scenario.classes_per_step": 1,
    }
    mmcil.train(with_method("dwi", pifs[0], **short), tmp_path, base=pifs[0])
    base, refined = weights(pifs[0], 0), weights(tmp_path, 0)
    assert [key for key in base if not torch.equal(base[key], refined[key])] == [WEIGHT]
    scale = torch.load(tmp_path / "step_0/final.pth")["method_state"]["losses.episodes.scale"]
    assert scale.std() > 0
    means = [unit(f)[:, y == c].mean(1) for c, f, y in shot_features(tmp_path)]
    torch.testing.assert_close(
        weights(tmp_path, 2)[WEIGHT][5].flatten(), scale * (sum(means) / 2).float()
    )


def test_amp_blends_and_rt_trains_only_new_rows(pifs, tmp_path):
    mmcil.train(with_method("amp", pifs[0]), tmp_path / "amp")
    shots = list(shot_features(tmp_path / "amp"))
    before, after = (weights(tmp_path / "amp", step) for step in (0, 1))
    for label, kept in ((0, 0.25), (6, 0)):
        proxy = unit(sum(f[:, y == label].mean(1) for _, f, y in shots if (y == label).any()))
        expected = kept * before[WEIGHT][0].flatten() + (1 - kept) * proxy.float()
        torch.testing.assert_close(after[WEIGHT][label].flatten(), expected)
        assert after["decode_head.conv_seg.bias"][label] == 0
    cfg = with_method("rt", pifs[0], **{"method.first_step": None})
    mmcil.train(cfg, tmp_path / "rt", base=tmp_path / "amp")
    tuned = weights(tmp_path / "rt")
    assert_identical(
        {key: tuned[key][: len(x)] if x.ndim else tuned[key] for key, x in before.items()},
        dict(before),
    )
    assert tuned["decode_head.conv_seg.bias"][5:].all()


def test_too_large_a_regulariser_is_dropped(pifs, tmp_path, monkeypatch):
    seen = []

    def record(runner):
        seen.append(runner.message_hub.get_scalar("train/loss_kd").max())

    monkeypatch.setattr(Probe, "calls", {"after_train": record})
    for limit in (0.01, 10):
        hooks = {
            "later_steps.custom_hooks": PROBED["custom_hooks"],
            "later_steps.model.loss_limit": limit,
        }
        mmcil.train("pifs/shapes", tmp_path / str(limit), options={**SHORT, **hooks}, base=pifs[0])
    assert seen[0] == 0 < seen[1]


def test_the_folds_have_the_published_base_images(shared):
    listed = json.loads((shared / "data/protocols/voc_train_aug_classes.json").read_text())
    classes = ClassList({0: "background", **{c: f"class {c}" for c in range(1, 21)}})
    names, class_sets = list(listed), [set(present) for present in listed.values()]
    rules = [
        Scenario.from_config(dict(kind="few_shot", fold=f)).selection(classes, 0) for f in range(4)
    ]
    assert [len(rule.train(class_sets, names)) for rule in rules] == [7746, 6978, 5040, 8437]


def test_shots_are_nested_and_differ_only_by_trial(voc):
    def shots(name="pifs/voc_fewshot_ss", seed=0, **keys):
        return step_data(mmcil.load_config(voc_config(voc, name, **keys), seed=seed), 1).facts()[
            "shots"
        ]

    one, three = shots(shots=1), shots("ft/voc_fewshot_ss", seed=5, shots=3)
    assert one == {name: images[:1] for name, images in three.items()} != shots(trial=1)
    assert shots("ft/voc_fewshot_ms", shots=3) == {"aeroplane": three["aeroplane"]}


@pytest.mark.parametrize(("strict", "old_label"), [(None, 3), ("background", 0), ("ignore", 255)])
def test_a_shot_labels_its_own_class_and_no_other_new_one(strict, old_label, voc, tmp_path):
    # The first image shows background, classes 1, 2 and 8, and void.
    lists = {
        "voc": {
            str(c): ["other"] * 20 + [f"train_{n:02}.jpg"]
            for c, n in enumerate([0, 0, 14, 1, 1], 1)
        }
    }
    (tmp_path / "lists.json").write_text(json.dumps(lists))
    cfg = voc_config(voc, strict=strict, trial=1, shot_lists=str(tmp_path / "lists.json"))
    data = step_data(cfg, 1, "test_dataloader", stage=0)
    rows = [data[i]["data_samples"].gt_sem_seg.data[0, 0, ::8].tolist() for i in (0, 1)]
    assert rows == [[0, 16, 255, 255, old_label], [0, 255, 255, 17, old_label]]


def test_shots_are_decoded_once(voc, monkeypatch):
    data, read, original = step_data(voc_config(voc), 1), [], transforms.read_labels
    monkeypatch.setattr(transforms, "read_labels", lambda path: read.append(path) or original(path))
    assert not torch.equal(data[0]["inputs"], data[0]["inputs"])
    assert len(read) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario.shots": 7}, "has 6 training images of aeroplane"),
        ({"scenario.fold": 4}, "scenario.fold is 4. Choose from: 0, 1, 2, 3"),
        ({"scenario.shot_lists": "lists.json"}, "lists train_01 for aeroplane, but no"),
        ({"method.classifier": None}, "needs a base model with a CosineClassifier"),
    ],
)
def test_bad_input_is_named(options, message, voc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists.json").write_text('{"aeroplane": ["train_01"]}')
    with pytest.raises(InputError, match=message):
        mmcil.train(voc_config(voc), options=options, dry_run=True)


def test_a_linear_base_is_refused(quick_run):
    with pytest.raises(InputError, match="does not fit this run"):
        mmcil.train("pifs/shapes", options=SHORT, base=quick_run, dry_run=True)


@pytest.mark.parametrize("steps", ["ss", pytest.param("ms", marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_passes_a_smoke_run(method, steps, voc, tmp_path):
    run = mmcil.train(
        voc_config(voc, f"{method}/voc_fewshot_{steps}"), tmp_path / "run", smoke=True
    )
    assert len(run["steps"]) == {"ss": 2, "ms": 6}[steps]
    assert len(run["steps"][-1]["per_class"]) == 21


def test_one_image_trains_a_head_that_pools(voc, tmp_path):
    cfg = voc_config(voc, "ft/voc_fewshot_ms")
    cfg.model.decode_head = dict(
        type="DeepLabV3Head",
        in_channels=32,
        channels=8,
        signed=True,
        pooling_window=4,
        norm_cfg=dict(type="BN"),
    )
    run = mmcil.train(cfg, tmp_path / "run", smoke=True, last_step=1)
    assert (run["steps"][1]["train_images"], run["steps"][1]["norm_batch"]) == (1, 1)


def test_the_pooling_window_slides_in_a_test():
    head = MODELS.build(
        dict(type="DeepLabV3Head", in_channels=2, channels=3, num_classes=3, pooling_window=3)
    )
    maps, seen = torch.randn(1, 2, 2, 7), []
    head.eval().bottleneck.register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0][:, :3])
    )
    head([maps])
    for column, start in ((0, 0), (3, 2), (6, 4)):
        torch.testing.assert_close(
            seen[0][..., 1, column], head.image_pool(maps[..., start : start + 3]).flatten(1)
        )


def test_coco_folds_are_interleaved(tmp_path):
    cfg = mmcil.load_config(
        on_tiny_model("ft/coco_fewshot_ms"), data_root=write_coco_stuff(tmp_path)
    )
    assert list(step_data(cfg, 1).facts()["shots"]) == [
        "person",
        "airplane",
        "boat",
        "parking meter",
        "dog",
    ]


def test_the_coco_reader_on_real_maps(shared):
    root = shared / "data/coco_stuff"
    data = step_data(
        mmcil.load_config("ft/coco_fewshot_ss", {"smoke": True}, data_root=root),
        1,
        "val_dataloader",
    )
    table = np.load(shared / "data/embeddings/cocostuff182_word2vec.npz")["names"].tolist()
    data.images, names = range(8), dict(enumerate(data.metainfo["classes"]))
    for index in range(8):
        sample = data[index]["data_samples"]
        raw = torch.tensor(np.asarray(Image.open(sample.seg_map_path)))
        for value in raw.unique().tolist():
            (label,) = sample.gt_sem_seg.data[0][raw == value].unique().tolist()
            assert names.get(label) == (
                None if value == 255 else "background" if value > 90 else table[value]
            )
