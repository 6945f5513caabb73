import math
from types import SimpleNamespace

import numpy as np
import pytest
import reference
import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from PIL import Image
from support import assert_identical, logged, on_tiny_model, weights, write_voc
from torch import nn

import mmcil
from mmcil.data import embeddings
from mmcil.data.embeddings import class_vectors
from mmcil.engine.training.optim import SGDWithAdam
from mmcil.errors import InputError
from mmcil.functional import Resize, upsampled_argmax
from mmcil.functional.generative import maximum_mean_discrepancy
from mmcil.seg import Batch, Outputs
from mmcil.seg.families.dense.classifiers import DilatedSum
from mmcil.seg.families.dense.inference import Inference

VECTORS = dict(source="random", names=list("abcde"))


def labels_with_gaps():
    return torch.tensor([0, 1, 2, 254, 255])[torch.randint(5, (2, 6, 6))]


@pytest.mark.parametrize("dilated", [True, False])
def test_the_folded_projection_equals_full_maps(dilated):
    layer = DilatedSum(3, 5, (1, 2)) if dilated else nn.Conv2d(3, 5, 1)
    head = MODELS.build(
        dict(type="EmbeddingClassifier", layer=layer, dimensions=32, vectors=VECTORS)
    )
    head.init_weights()
    features, kernels = torch.randn(2, 3, 6, 6), head.projection.weight.double()
    maps = head.projection.bias.double()[:, None, None] + (
        sum(
            F.conv2d(features.double(), kernels[:, 3 * i : 3 * i + 3], None, 1, i + 1, i + 1)
            for i in (0, 1)
        )
        if dilated
        else F.conv2d(features.double(), kernels)
    )
    logits = torch.einsum("ce,behw->bchw", torch.tensor(class_vectors(**VECTORS)).double(), maps)
    labels = labels_with_gaps()
    expected = reference.cross_entropy(logits[:, :3], None, labels).sum() / (labels < 3).sum()
    loss = MODELS.build(dict(type="SeenCrossEntropyLoss", seen_classes=3, avg_non_ignore=True))
    for head.fold in (True, False):
        reference.assert_same_loss(loss(head(features), labels), expected, head.projection.weight)
    assert [name for name, _ in head.named_parameters()] == ["projection.weight", "projection.bias"]


def test_the_two_term_loss():
    logits, labels = torch.randn(2, 3, 6, 6, requires_grad=True), labels_with_gaps()
    per_pixel = reference.cross_entropy(logits.double(), None, labels)
    expected = (per_pixel[labels < 2].sum() + 0.3 * per_pixel[labels == 2].sum()) / 72
    loss = MODELS.build(
        dict(type="TwoTermCrossEntropyLoss", classes=3, seen_classes=2, pseudo_weight=0.3)
    )
    reference.assert_same_loss(loss(logits, labels), expected, logits)


def test_calibration_lowers_the_seen_probabilities_after_upsampling():
    logits = 2 * torch.randn(1, 5, 4, 4)
    scores = reference.softmax(reference.upsample(logits, (17, 17)))
    expected = (scores - torch.tensor([0.4, 0.4, 0.4, 0, 0]).view(5, 1, 1)).argmax(1)
    calibrated = Inference(calibration=0.4, seen_classes=3).calibrated
    assert torch.equal(upsampled_argmax(logits, Resize(17), Resize(17), score=calibrated), expected)
    assert not torch.equal(expected, scores.argmax(1))


def teacher(network):
    return SimpleNamespace(teacher_outputs=lambda images: Outputs([], network(images)))


def labeller(kind="Consistent", **keys):
    return MODELS.build(dict(type=f"{kind}PseudoLabeller", **keys))


def test_undoing_each_view_puts_a_marked_pixel_back():
    images = torch.zeros(2, 1, 16, 24)
    images[0, 0, 3, 5] = images[1, 0, 12, 20] = 1
    views = labeller(seen_classes=0, scales=[0.75, 1.5, 1.75]).views(teacher(lambda x: x), images)
    assert [view.flatten(1).argmax(1).tolist() for view in views] == [
        [3 * 24 + 5, 12 * 24 + 20]
    ] * 8


@pytest.mark.parametrize(
    ("keys", "candidates"),
    [({}, [254]), (dict(fill_ignored=True), [254, 255]), (dict(has_background=True), [0])],
)
def test_pseudo_labels_are_the_intersection_of_the_views(keys, candidates):
    network, images, labels = (
        nn.Conv2d(3, 6, 3, padding=1),
        torch.randn(2, 3, 6, 6),
        labels_with_gaps(),
    )
    votes = []
    for size in (6, 9):
        for flip in (lambda x: x, lambda x: x.flip(3)):
            logits = flip(network(flip(reference.upsample(images, (size, size)).float())))
            votes.append(reference.upsample(logits, (6, 6))[:, 3:].argmax(1) + 3)
    expected = labels.clone()
    for place in map(tuple, torch.isin(labels, torch.tensor(candidates)).nonzero()):
        if len({int(vote[place]) for vote in votes}) == 1:
            expected[place] = votes[0][place]
    assert torch.equal(
        labeller(seen_classes=3, scales=[1.5], **keys)(teacher(network), images, labels), expected
    )
    assert 0 < (expected != labels).sum() < torch.isin(labels, torch.tensor(candidates)).sum()


def test_the_baselines_label_by_confidence_and_by_rank():
    # One seen class and two unseen ones, at five pixels.
    logits = torch.tensor([[9, 0, 3, 2, 0], [0, 5, 1, 0, 9], [1, 0, 0, 1.5, 0]]).view(1, 3, 1, 5)
    inputs = teacher(lambda x: x), logits, torch.tensor([[[254, 254, 254, 254, 0]]])
    assert labeller("Confident", seen_classes=1, share=0.5)(*inputs).tolist() == [
        [[254, 1, 254, 2, 0]]
    ]
    assert labeller("Ranked", seen_classes=1)(*inputs).tolist() == [[[254, 1, 254, 254, 0]]]
    assert labeller("Ranked", seen_classes=1, top=2)(*inputs).tolist() == [[[2, 1, 1, 2, 0]]]


def plain_mmd(first, second, bandwidths=(2, 5, 10, 20, 40, 80)):
    def kernel(xs, ys):
        squares = [((x.double() - y.double()) ** 2).sum() for x in xs for y in ys]
        return sum((-d / (2 * s)).exp() for d in squares for s in bandwidths) / len(squares)

    pairs = zip(first, second, strict=True)
    return sum((kernel(a, a) + kernel(b, b) - 2 * kernel(a, b)).sqrt() for a, b in pairs) / len(
        first
    )


def test_mmd():
    real, fake = torch.randn(2, 4, 3), torch.randn(2, 4, 3, requires_grad=True)
    reference.assert_same_loss(
        maximum_mean_discrepancy(real, fake), plain_mmd(real, fake), fake, 1e-4
    )


def test_cagnets_terms_and_where_their_gradients_go():
    layer = nn.Conv2d(4, 5, 1)
    classifier = MODELS.build(
        dict(type="ContextualClassifier", layer=layer, context=3, hidden=6, dropout=0)
    )
    model = SimpleNamespace(classifier=classifier, iteration=0)
    sizes = dict(dimensions=32, seen_classes=3, widths=[7], dropouts=[0], pixels=2)
    weights = dict(real_weight=0.75, generated_weight=0.25, transfer_weight=1)
    loss = MODELS.build(dict(type="CaGNetLoss", vectors=VECTORS, period=1, **sizes, **weights))
    loss.create_layers(model, None)
    # One pixel per class, so that the samples are known.
    maps, labels = torch.randn(1, 4, 1, 3), torch.tensor([[[0, 2, 254]]])
    logits = classifier(maps)
    mean, log_variance, code, features = (x[0, :, 0].T.double() for x in classifier.latest)
    terms = loss(model, Batch(maps, labels, [], Outputs([], logits), None))

    def linear(layer, rows):
        return rows @ layer.weight.flatten(1).double().T + layer.bias

    def leaky(rows):
        return torch.where(rows > 0, rows, 0.2 * rows)

    h = maps[0, :, 0].T.double()
    torch.testing.assert_close(features, (h + h * code.sigmoid()).sigmoid(), rtol=1e-5, atol=1e-6)
    seeds = torch.cat([loss.class_vectors[[0, 2]], code[:2]], 1)
    fake = linear(loss.generator[2], leaky(linear(loss.generator[0], seeds))).sigmoid()
    hidden_real, hidden_fake = (leaky(linear(classifier.shared, x)) for x in (features[:2], fake))
    on_real, on_fake = (linear(loss.discriminator, x).sigmoid() for x in (hidden_real, hidden_fake))
    real, generated = (
        -reference.softmax(linear(classifier, x))[[0, 1], [0, 2]].log().mean()
        for x in (hidden_real, hidden_fake)
    )
    divergence = -(1 + log_variance - mean**2 - log_variance.exp()) / 2
    mmd = plain_mmd(features[:2, None], fake[:, None], (2, 5, 10, 20, 40, 60)) / 2**0.5
    generator = loss.generator[0].weight
    expected = dict(
        real=(0.75 * real, classifier.weight),
        generated=(0.25 * generated, classifier.shared.weight),
        kl=(100 * divergence[:2].mean(), classifier.latent.weight),
        mmd=(50 * mmd, generator),
        discriminator=((1 - on_real + on_fake).mean(), loss.discriminator.weight),
        adversarial=((1 - on_fake).mean(), generator),
    )
    assert terms.pop("transfer") == 0 and terms.keys() == expected.keys()
    for name, (value, parameter) in expected.items():
        reference.assert_same_loss(terms[name], value, parameter, 1e-3)

    def reaches(name, weight):
        found = torch.autograd.grad(terms[name], weight, allow_unused=True, retain_graph=True)
        return found != (None,)

    assert not reaches("adversarial", loss.discriminator.weight)
    assert not reaches("discriminator", generator) and not reaches("generated", generator)

    model.iteration = 1
    terms = loss(model, Batch(maps, labels, [], Outputs([], classifier(maps)), None))
    assert {name for name, term in terms.items() if term} == {"generated", "transfer"}
    torch.testing.assert_close(terms["generated"], 0.125 * terms["transfer"])
    assert reaches("transfer", generator) and not reaches("transfer", classifier.weight)


def test_one_optimiser_follows_two_rules():
    ours, theirs = ([torch.ones(2, requires_grad=True) for _ in range(2)] for _ in range(2))
    mixed = SGDWithAdam(
        [dict(params=ours[:1]), dict(params=ours[1:], adam=True)], lr=0.1, momentum=0.9
    )
    separate = (
        torch.optim.SGD(theirs[:1], lr=0.1, momentum=0.9),
        torch.optim.Adam(theirs[1:], lr=0.1),
    )
    for _ in range(3):
        for parameter in ours + theirs:
            parameter.grad = parameter.detach() * 3
        mixed.load_state_dict(mixed.state_dict())
        for optimiser in (mixed, *separate):
            optimiser.step()
    assert_identical(ours, theirs)


def smoke(name, root, folder, **options):
    options = {"scenario.cycles": 1, **options}
    return mmcil.train(on_tiny_model(name), folder, data_root=root, options=options, smoke=True)


@pytest.mark.parametrize(
    "name",
    ["strict/voc_zerolabel", "spnet/voc_zerolabel_bg", "zs3/voc_zerolabel", "cagnet/voc_zerolabel"],
)
def test_no_unseen_label_reaches_training(name, tmp_path):
    for run in ("true", "swapped"):
        root = write_voc(tmp_path / f"{run}_data")
        # A smoke run trains on the first four images, so these must show unseen classes.
        (root / "ImageSets/Segmentation/train.txt").write_text(
            "train_03\ntrain_04\ntrain_05\ntrain_06"
        )
        for path in root.glob("SegmentationClass/train_*") if run == "swapped" else ():
            mask = np.array(Image.open(path))
            Image.fromarray(np.where((mask >= 16) & (mask < 20), 20, mask).astype(np.uint8)).save(
                path
            )
        steps = smoke(name, root, tmp_path / run)["steps"]
    assert_identical(weights(tmp_path / "true"), weights(tmp_path / "swapped"))
    assert not torch.equal(
        *(
            weights(tmp_path / "true", s)[
                "decode_head.conv_seg." + ("projection.bias" if name[0] == "s" else "bias")
            ]
            for s in (0, 1)
        )
    )
    assert [len(entry["per_class"]) for entry in steps] == [21 if "bg" in name else 20] * 2
    assert steps[1]["new_classes"] == []
    assert Image.open(tmp_path / "true/step_1/pseudo_labels/0.png").size == (96, 32)


@pytest.mark.parametrize("method", ["strict", "zs3", "cagnet"])
def test_a_batch_with_no_label_gives_no_nan(method, voc, tmp_path):
    for path in voc.glob("SegmentationClass/train_*"):
        Image.new("L", (40, 32)).save(path)
    nothing = dict(zs3={"method.labeller.share": 0}, cagnet={"method.labeller.top": 0}).get(
        method, {}
    )
    smoke(f"{method}/voc_zerolabel", voc, tmp_path / "run", **nothing)
    assert math.isfinite(logged(tmp_path / "run/step_1")["loss"])
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "run").values())


def test_self_training_finds_the_shapes_that_have_only_a_colour(tmp_path):
    options = {
        "train_dataloader.dataset.indices": 160,
        "val_dataloader.dataset.indices": 30,
        "scenario.cycles": 1,
    }
    options["model.test_cfg.calibration"] = 0
    first, cycle = (
        entry["metrics"]
        for entry in mmcil.train("strict/shapes", tmp_path, options=options)["steps"]
    )
    assert cycle["hm"] > first["hm"]
    assert cycle["new"] > 30


def test_coco_stuff_runs_on_the_real_sample(shared, tmp_path):
    vectors = str(shared / "data/embeddings/cocostuff182_fastnvec.npz")
    run = smoke(
        "strict/cocostuff_zerolabel", shared / "data/coco_stuff", tmp_path, embeddings=vectors
    )
    names = list(run["steps"][1]["per_class"])
    assert (len(names), names[156], names[-1]) == (171, "cow", "wall-concrete")
    published = np.load(vectors)["vectors"][20]
    torch.testing.assert_close(
        weights(tmp_path)["decode_head.conv_seg.weight"][156], torch.tensor(published)
    )


def test_vectors_are_found_by_name_however_they_were_saved(tmp_path):
    (tmp_path / "saved.txt").write_bytes(
        "\ufeff3 2\r\nPotted_Plant 3 4\r\n\r\ntv,0,-2e0\r\ncow 1 0".encode()
    )
    found = class_vectors(str(tmp_path / "saved.txt"), ["tvmonitor", "pottedplant"])
    np.testing.assert_allclose(found, [[0, -1], [0.6, 0.8]])


def test_a_text_model_is_asked_once_per_name(monkeypatch):
    asked = []
    model = SimpleNamespace(
        encode=lambda text, **_: asked.append(text) or np.array([len(text), 0.0])
    )
    monkeypatch.setattr(embeddings, "_text_model", lambda name: model)
    for names in (["cow", "diningtable"], ["diningtable", "sheep"]):
        np.testing.assert_allclose(class_vectors("hf://any/model", names), [[1, 0]] * 2)
    assert asked == ["cow", "dining table", "sheep"]


@pytest.mark.parametrize(
    ("options", "vectors", "message"),
    [
        ({}, "circle 1 0", "no vector for 'square'"),
        (
            {},
            "circle 1 0\nsquare 1\ntriangle 1\nstar 1\nhexagon 1\ndiamond 1",
            "'square' has 1 numbers and 'circle' has 2",
        ),
        (
            {"scenario.seen": ["circle", "hexagon"]},
            "",
            "'hexagon' is in scenario.unseen, and is also seen",
        ),
        ({"scenario.unseen": []}, "", "scenario.unseen holds no class"),
    ],
)
def test_bad_input_is_named(options, vectors, message, tmp_path):
    (tmp_path / "vectors.txt").write_text(vectors)
    with pytest.raises(InputError, match=message):
        mmcil.train(
            "strict/shapes",
            options={**options, "embeddings": str(tmp_path / "vectors.txt")},
            dry_run=True,
        )
