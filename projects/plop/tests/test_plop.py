import math
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmcil.projects.plop import EntropyMedianHook, LocalPODLoss, PseudoLabelLoss
from reference import assert_same_with_gradients

from mmcil.engine.speed.options import Speed
from mmcil.seg import Batch, Outputs


def descriptor(maps):
    parts, squares = [], maps**2
    for grid in (1, 2, 4):
        height, width = maps.shape[2] // grid, maps.shape[3] // grid
        for i in range(grid if height and width else 0):
            for j in range(grid):
                cell = squares[..., i * height : (i + 1) * height, j * width : (j + 1) * width]
                parts += [cell.mean(2).flatten(1), cell.mean(3).flatten(1)]
    return torch.cat(parts, 1)


def pod(loss, student, teacher, slope=None):
    model = SimpleNamespace(with_neck=False, backbone=SimpleNamespace(negative_slope=slope))
    return loss(model, Batch(None, None, [], student, teacher))["pod"]


@given(st.integers(1, 11), st.integers(1, 11), st.sampled_from([None, 0.01]))
def test_local_pod(height, width, slope):
    ours = [torch.randn(2, c, height, width).double().requires_grad_() for c in (3, 4, 5)]
    theirs = [torch.randn(2, c, height, width).double() for c in (3, 4, 3)]
    merged = torch.stack([ours[2][:, [0, 3, 4]].sum(1), ours[2][:, 1], ours[2][:, 2]], 1)
    terms = zip((0.01, 0.01, 0.0005), (*ours[:2], merged), theirs, strict=True)
    expected = sum(w * (descriptor(a) - descriptor(b)).norm(dim=1).mean() for w, a, b in terms)
    outputs = (
        Outputs([F.leaky_relu(maps[0], slope or 1)], maps[2], maps[1]) for maps in (ours, theirs)
    )
    found = pod(LocalPODLoss(old_classes=3, classes=5), *outputs, slope)
    assert_same_with_gradients(found, expected / 3 * math.sqrt(5 / 2), ours)


def test_equal_networks_give_no_nan():
    maps = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss = pod(LocalPODLoss(2, 3), Outputs([maps], maps, maps), Outputs([maps], maps[:, :2], maps))
    assert torch.autograd.grad(loss, maps)[0].isfinite().all()


def certainty(teacher, size):
    p = F.interpolate(teacher, size, mode="bilinear").softmax(1)
    return p.argmax(1), -(p * p.log()).sum(1) / math.log(p.shape[1])


def test_pseudo_labels_and_an_image_without_background():
    logits, teacher = (
        torch.randn(3, 5, 4, 5).double().requires_grad_(),
        3 * torch.randn(3, 3, 4, 5).double(),
    )
    labels = torch.tensor([0, 0, 0, 3, 4, 255])[torch.randint(6, (3, 17, 21))]
    labels[2] = 4
    loss = PseudoLabelLoss(old_classes=3)
    loss.thresholds.copy_(torch.tensor([0.5, 0.7, 0.3]))
    batch = Batch(None, labels, [], Outputs([], logits), Outputs([], teacher))
    found = loss(SimpleNamespace(align_corners=False, speed=Speed().chosen()), batch)["ce"]
    (best, entropy), expected = certainty(teacher, (17, 21)), 0
    for i, full in enumerate(F.interpolate(logits, (17, 21), mode="bilinear")):
        target, background = labels[i].clone(), labels[i] == 0
        sure = background & (entropy[i] < loss.thresholds[best[i]])
        target[background], target[sure] = 255, best[i][sure]
        share = sure.sum().item() / background.sum().item() if background.any() else 1
        expected += share * F.cross_entropy(
            full[None], target[None], ignore_index=255, reduction="sum"
        )
    assert_same_with_gradients(found, expected / labels.numel(), [logits])


def thresholds(teacher, labels, **keys):
    hook, loss = EntropyMedianHook(teacher.shape[1], **keys), PseudoLabelLoss(teacher.shape[1])
    model = SimpleNamespace(
        align_corners=False, losses={"ce": loss}, teacher_outputs=lambda x: Outputs([], x)
    )
    for image, own in zip(teacher, labels, strict=True):
        hook.visit(
            model, SimpleNamespace(image=image[None], gt_sem_seg=SimpleNamespace(data=own[None]))
        )
    hook.finish(model)
    return loss.thresholds


def test_by_default_the_median_is_that_of_the_authors_bins():
    teacher, labels = torch.randn(2, 16, 20, 20).double(), torch.zeros(2, 20, 20)
    teacher[:, 0] += 5
    entropy, unit = certainty(teacher, (20, 20))[1], 16 * math.log(21)
    entropy = entropy[teacher.argmax(1) == 0] / unit
    first_bin = (entropy < 0.01).double().mean()
    assert 0.5 < first_bin < 1
    assert thresholds(teacher, labels, classes=21)[0] == pytest.approx(unit * 0.005 / first_bin)


def test_a_quantile_is_exact():
    teacher, labels = 2 * torch.randn(4, 4, 20, 20).double(), 5 * torch.randint(2, (4, 80, 80))
    teacher[:, 3] = -30
    found = thresholds(teacher, labels, classes=6, quantile=0.5)
    best, entropy = certainty(teacher, (80, 80))
    expected = [entropy[(best == c) & (labels == 0)].median().item() for c in range(3)]
    torch.testing.assert_close(found, torch.tensor([*expected, 0.001]), rtol=0, atol=6e-4)
