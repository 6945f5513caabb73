from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from reference import assert_same_with_gradients
from support import PROBED, Probe, step_of

import mmcil
from mmcil.projects import dkd
from mmcil.seg import Batch, Outputs


def bce(logits, targets, positive=1):
    return -(positive * targets * F.logsigmoid(logits) + (1 - targets) * F.logsigmoid(-logits))


def upsampled(logits):
    return F.interpolate(logits, (13, 18), mode="bilinear")


@pytest.mark.parametrize(("old", "positive"), [(0, 2), (3, 1)])
def test_the_new_classes_loss(old, positive):
    logits = (4 * torch.randn(2, 5, 4, 5)).double().requires_grad_()
    labels = torch.tensor([0, 1, 3, 4, 255])[torch.randint(5, (2, 13, 18))]
    losses = [
        bce(upsampled(logits)[:, c], (labels == c).double(), positive)
        for c in range(max(old, 1), 5)
    ]
    expected = (sum(losses) * (labels != 255)).mean()
    assert_same_with_gradients(
        dkd.NewClassBinaryLoss(old, positive)(logits, labels), expected, [logits]
    )


def test_the_old_classes_loss():
    logits, teacher = (
        torch.randn(2, 5, 4, 5).double().requires_grad_(),
        torch.randn(2, 3, 4, 5).double(),
    )
    expected = bce(upsampled(logits)[:, 1:3], upsampled(teacher)[:, 1:].sigmoid()).sum(1).mean()
    found = dkd.OldClassBinaryLoss()(logits, torch.zeros(2, 13, 18).long(), teacher_logits=teacher)
    assert_same_with_gradients(found, expected, [logits])


def network(weight):
    return SimpleNamespace(classifier=SimpleNamespace(weight=weight))


def test_decomposed_distillation_and_the_auxiliary_loss():
    features, weight = (
        torch.randn(s).double().requires_grad_() for s in ((2, 6, 3, 4), (5, 6, 1, 1))
    )
    old_features, old_weight = torch.randn(2, 6, 3, 4).double(), torch.randn(3, 6, 1, 1).double()
    model = network(weight)
    model.loaded_teacher = lambda images: network(old_weight)
    batch = Batch(None, None, [], Outputs([], None, features), Outputs([], None, old_features))
    expected = sum(
        bce(
            part(features * weight[c]).sum(1), part(old_features * old_weight[c]).sum(1).sigmoid()
        ).mean()
        for c in (1, 2)
        for part in (lambda x: x.clamp_min(0), lambda x: x.clamp_max(0))
    )
    assert_same_with_gradients(
        dkd.DecomposedDistillationLoss()(model, batch)["dkd"], expected, [features, weight]
    )
    auxiliary = dkd.AuxiliaryClassifierLoss()
    auxiliary.create_layers(model, batch.student)
    found, layer = auxiliary.double()(model, batch)["auxiliary"], auxiliary.classifier
    expected = bce((features * layer.weight).sum(1) + layer.bias, 0).mean()
    assert torch.autograd.grad(found, features, allow_unused=True, retain_graph=True) == (None,)
    assert_same_with_gradients(found, expected, [layer.weight, layer.bias])


def test_new_rows_start_from_the_auxiliary_classifier_and_background_stays_zero(
    tmp_path, monkeypatch
):
    starts = {}

    def keep(runner):
        starts[step_of(runner)] = runner.model.decode_head.conv_seg.weight.detach().clone()

    monkeypatch.setattr(Probe, "calls", {"before_train": keep})
    mmcil.train("dkd/shapes", tmp_path, options={**PROBED, "model.decode_head.loss_decode": {}})
    first, last = (torch.load(tmp_path / f"step_{step}/final.pth") for step in (0, 1))
    assert torch.equal(
        starts[1][5:],
        first["method_state"]["losses.auxiliary.classifier.weight"].expand(2, -1, -1, -1),
    )
    assert not any(
        last["state_dict"][f"decode_head.conv_seg.{k}"][0].any() for k in ("weight", "bias")
    )
