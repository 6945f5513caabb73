"""The parts of ``extend`` that need no training."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from folders import put
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmcil.deploy.extending.labeller import features
from mmcil.deploy.extending.labeller import ridge as labeller
from mmcil.deploy.extending.labels.boxes import BoxLabels
from mmcil.deploy.extending.labels.masks import MaskLabels
from mmcil.deploy.extending.sampling import hold_out, image_weights
from mmcil.deploy.extending.synthesis import inversion, overlap
from mmcil.deploy.extending.trials import climb, promises_more, round_lengths
from mmcil.deploy.extending.verdict import jackknife_errors, objections
from mmcil.engine.training.sampler import StepSampler
from mmcil.labels import IGNORED, UNLABELLED

class_sets = st.lists(st.sets(st.integers(0, 5), max_size=3), min_size=1, max_size=80)


def kind_of(kind, need):
    """Labels for a model that knows background, cow and dog, and is learning sheep."""
    old = ["background", "cow", "dog"]
    trained = SimpleNamespace(classes=old, loader=lambda: None, label_need=lambda: need)
    return kind(trained, [*old, "sheep"])


@given(class_sets)
def test_every_class_that_unlabelled_images_show_is_held_out(shown):
    held = [own for own, out in zip(shown, hold_out(shown, True), strict=True) if out]
    assert set().union(*held) == set().union(*shown)


def test_most_images_still_train():
    shown = [{number % 7} for number in range(700)] + [{7}] * 3
    assert sum(hold_out(shown, every_class=True)) == 7 * 15 + 1
    assert sum(hold_out(shown, every_class=False)) == 7 * 15


@given(class_sets, st.randoms())
def test_taught_classes_fill_most_of_a_batch(shown, random):
    shown = [{0}, *shown]
    weights = image_weights(shown, [random.random() < 0.5 for _ in shown], [0, 1])
    assert weights.min() > 0 and weights.sum() == pytest.approx(1)
    assert weights[[bool(own & {0, 1}) for own in shown]].sum() > 0.6 - 1e-9


@given(st.lists(st.floats(0.01, 5), min_size=1, max_size=40), st.integers(0, 99))
def test_an_epoch_shows_each_image_its_share(weights, seed):
    dataset = type("Weighted", (list,), {"weights": weights})(weights)
    draws = iter(StepSampler(dataset, 1, seed))
    counts = Counter(next(draws).image for _ in weights)
    expected = np.array(weights) / sum(weights) * len(weights)
    assert np.abs([counts[i] for i in range(len(weights))] - expected).max() < 1 + 1e-9


@given(st.integers(1, 50), st.integers(1, 20_000))
def test_rounds_grow_within_the_limit(first, most):
    lengths = round_lengths(first, most)
    assert lengths == sorted(lengths) and most / 2 <= sum(lengths) <= most


def test_the_search_stops_where_the_gains_do():
    merits = {1: -np.inf, 2: 10, 3: 13, 4: 14, 5: 30}
    assert climb(1, [2, 3, 4, 5], merits.get, lead=2) == 3
    assert promises_more([20]) and promises_more([20, 35]) and promises_more([0, 5])
    assert not any(map(promises_more, ([50, 55], [20, 35, 39], [30, 10])))


def test_correcting_a_mistake_on_a_new_object_is_not_forgetting():
    kind = kind_of(MaskLabels, "masks")
    own, old = np.full((2, 10, 20), UNLABELLED, np.uint8)
    own[2:8, 2:8] = 3
    old[1:9, 1:9], old[2:8, 12:18] = 1, 1  # It takes the sheep for a cow, and spills over.
    truth = kind.merged(own, old)
    assert truth[1, 1] == IGNORED and truth[5, 5] == 3 and truth[5, 15] == 1
    before = np.where(old == 1, 1, 0).astype(np.uint8)
    after = np.where(truth < UNLABELLED, truth, 0)
    scores = [kind.scores([kind.tally(truth, own, True)]) for own in (before, after)]
    assert scores == [[None, 100, None, 0], [None, 100, None, 100]]
    assert kind.scores([kind.tally(truth, before, False)])[1] == 50


def test_the_same_holds_for_boxes():
    def box(left, label, **more):
        return dict(bbox=[left, 0, left + 10, 10], bbox_label=label, ignore_flag=0, **more)

    kind = kind_of(BoxLabels, "boxes")
    before = [box(1, 1, score=0.9), box(30, 1, score=0.8), box(60, 2, score=0.1)]
    truth = kind.merged([box(0, 3)], kind.only(before, {1, 2}))
    assert kind.shown(truth) == {1, 3}
    after = [box(0, 3, score=0.9), box(30, 1, score=0.6)]
    scores = [kind.scores([kind.tally(truth, own, True)]) for own in (before, after)]
    assert scores == [[None, 100, None, 0], [None, 100, None, 100]]
    assert kind.scores([kind.tally(truth, before, False)])[1] == 50


def test_regions_become_boxes_and_a_doubtful_image_does_not_train():
    kind, found = kind_of(BoxLabels, "boxes"), np.full((50, 100), UNLABELLED, np.uint8)
    found[5:35, 5:35], found[8:32, 8:32], found[45, 45] = IGNORED, 3, 3
    assert kind.from_map(found) == [dict(bbox=[8, 8, 32, 32], bbox_label=3, ignore_flag=0)]
    assert kind.can_train(kind.from_map(found))
    found[10:40, 60:90] = IGNORED
    assert not kind.can_train(kind.from_map(found))


def test_the_margin_is_a_standard_error():
    before, after = np.random.default_rng(0).normal(size=(2, 10))
    (error,) = jackknife_errors(lambda values: [np.mean(values)], [*before], [*after])
    assert error == pytest.approx((after - before).std(ddof=1) / 10**0.5)


@pytest.mark.parametrize(
    ("changes", "max_drop", "reason"),
    [
        ({}, None, None),
        ({}, 4, None),
        ({}, 2, "'cow' lost 3.0 points"),
        (dict(agreement=89), None, "fell by 11%"),
        (dict(agreement=50, old=dict(cow=dict(change=-40, images=2))), None, None),
        (dict(per_class=dict(sheep=0.2)), None, "learned nothing"),
        (dict(floods=True), None, "at random"),
        (dict(per_class={}, known=dict(cow=dict(before=9, after=9))), None, "learned nothing"),
        (dict(agreement=None, old={}, synthesised_agreement=20), None, "synthesised"),
    ],
)
def test_the_gate(changes, max_drop, reason):
    verdict = dict(per_class=dict(sheep=30), estimated={}, known={}, synthesised_agreement=None)
    verdict.update(smoke=False, agreement=96, old=dict(cow=dict(change=-3, images=9)))
    reasons = objections({**verdict, **changes}, max_drop)
    assert [reason in text for text in reasons] == [True] * bool(reason)


def test_the_distance_to_real_statistics():
    layers = torch.nn.Sequential(torch.nn.BatchNorm2d(3), torch.nn.GroupNorm(1, 3)).eval()
    images = (2 * torch.randn(4, 3, 5, 5) + 1).requires_grad_()
    wanted = {layer: (torch.randn(3), torch.rand(3) + 0.5) for layer in layers}
    with inversion.recording(layers) as found:
        layers(images)
    gaps = []
    for maps, (mean, variance) in zip((images, layers[0](images)), wanted.values(), strict=True):
        values, floor = maps.double().transpose(0, 1).flatten(1), variance.mean() / 100
        deviations = (values.var(1, correction=0) + floor).sqrt(), (variance + floor).sqrt()
        gap = (values.mean(1) - mean) ** 2 + (deviations[0] - deviations[1]) ** 2
        gaps.append((gap / (variance + floor)).mean())
    distance, expected = inversion.statistics_distance(found, wanted), sum(gaps) / 2
    torch.testing.assert_close(distance.double(), expected, rtol=1e-5, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(x, images)[0] for x in (distance, expected)))


def test_the_labeller_tells_a_class_from_a_lookalike_that_only_unlabelled_images_show(monkeypatch):
    sheep, dog = torch.tensor([1.0, 1, 0, 0]), torch.tensor([1.0, 1, 1, 0])
    maps = {}
    for name, animal in [
        *((f"s{i}", sheep) for i in range(8)),
        *((f"d{i}", dog) for i in range(20)),
    ]:
        maps[name] = 0.1 * torch.randn(4, 8, 8)
        maps[name][:, 2:6, 2:6] += 3 * animal[:, None, None]
    mask = np.full((32, 32), UNLABELLED, np.uint8)
    mask[8:24, 8:24] = 7
    image = torch.from_numpy(mask == 7).float().expand(1, 3, 32, 32)
    monkeypatch.setattr(labeller, "normalised_image", lambda path: image)
    labelled, others = [(name, mask) for name in list(maps)[:5]], list(maps)[5:]
    for unlabelled, dogs_taken in (([], True), (others, False)):
        fitted = labeller.Labeller([7], maps.get)
        fitted.fit(labelled, unlabelled)
        assert ((fitted("s7", 32, 32) == 7) == (mask == 7)).mean() > 0.97
        assert (fitted("d0", 32, 32) == 7).any() == dogs_taken


def test_features_are_computed_once_and_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("MMCIL_CACHE", str(tmp_path / "cache"))
    calls = []

    def read(images):
        calls.append(images.shape)
        return images[:, :, ::14, ::14]

    monkeypatch.setattr(features.FeatureStore, "network", SimpleNamespace(read=read))
    for name, value in (("a", 10), ("copy", 10), ("b", 200)):
        put(tmp_path / f"{name}.png", np.full((30, 40, 3), value, np.uint8))
    found = [features.FeatureStore()(str(tmp_path / f"{name}.png")) for name in ("a", "copy", "b")]
    assert calls == [(1, 3, 18 * 14, 24 * 14)] * 2 and torch.equal(found[0], found[1])
    store = features.FeatureStore()
    monkeypatch.setattr(features, "MOST_CACHED_BYTES", 3000)
    store.trim()
    assert len(list(store.folder.iterdir())) == 1


def test_the_needed_shift_leaves_an_old_class_nine_tenths_of_its_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(overlap, "CONTRASTS", (1.0,))
    monkeypatch.setattr(overlap, "ZOOM", 1)
    Image.fromarray(np.arange(100, dtype=np.uint8).reshape(10, 10)).save(tmp_path / "tile.png")

    def network(channels):
        return SimpleNamespace(
            data_preprocessor=lambda data: {"inputs": data["inputs"][0][0]},
            outputs=lambda x: SimpleNamespace(logits=torch.stack([f(x) for f in channels])[None]),
        )

    # Class 1 has the grey levels from 50 to 99, and class 2 only the five darkest.
    old = [torch.zeros_like, lambda x: x - 49.5, lambda x: 4.5 - x]
    new = [*old, lambda x: 2 * x - 129.5, lambda x: 19.0 * (x < 5) - 10]
    needed = overlap.needed_shifts(network(old), network(new), [str(tmp_path / "tile.png")], [1, 2])
    # The first new class leads class 1 by x - 80, and 45 of the 50 pixels have x up to 94.
    torch.testing.assert_close(needed, torch.tensor([[14 + overlap.MARGIN, 0], [0, 0]]))
