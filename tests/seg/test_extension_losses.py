"""The losses that ``mmcil extend`` adds, against their plain float64 forms."""

import pytest
import torch
import torch.nn.functional as F
from reference import assert_same_with_gradients

from mmcil.functional.localisation import softmax_segmentation_loss
from mmcil.labels import UNLABELLED
from mmcil.seg.methods.mib import UnbiasedCrossEntropyLoss
from mmcil.seg.methods.soft_labels import (
    CautiousDistillationLoss,
    HostInit,
    MeanInit,
    UnlabelledDistillationLoss,
)


@pytest.mark.parametrize("has_background", [True, False])
def test_labels_and_the_teacher_add_up_to_one_cross_entropy(has_background):
    logits, teacher = (
        (3 * torch.randn(2, 5, 4, 5)).double().requires_grad_(),
        torch.randn(2, 3, 4, 5).double(),
    )
    rest = 0 if has_background else UNLABELLED
    labels = torch.tensor([rest, rest, 0, 2, 3, 4])[torch.randint(6, (2, 13, 18))]
    full, theirs = (F.interpolate(maps, (13, 18), mode="bilinear") for maps in (logits, teacher))
    named = F.one_hot(labels.clamp_max(4), 5).movedim(3, 1).double()
    targets = torch.where(
        (labels == rest)[:, None], F.pad(theirs.softmax(1), (0, 0, 0, 0, 0, 2)), named
    )
    supervision = UnbiasedCrossEntropyLoss(3, old_labels=True, has_background=has_background)
    distillation = UnlabelledDistillationLoss(has_background)
    found = supervision(logits, labels) + distillation(logits, labels, teacher_logits=teacher)
    assert_same_with_gradients(found, F.cross_entropy(full, targets), [logits])


def test_cautious_distillation_leaves_labels_of_old_classes_alone():
    logits = (3 * torch.randn(2, 5, 4, 5)).double().requires_grad_()
    teacher = torch.randn(2, 3, 4, 5).double()
    labels = torch.tensor([0, 1, 2, 3, 4, 255])[torch.randint(6, (2, 13, 18))]
    q, p = (F.interpolate(x, (13, 18), mode="bilinear").softmax(1) for x in (logits, teacher))
    merged = torch.cat([q[:, [0, 3, 4]].sum(1, keepdim=True), q[:, 1:3]], 1)
    expected = -((p * merged.log()).sum(1) * (labels != 1) * (labels != 2)).mean()
    found = CautiousDistillationLoss()(logits, labels, teacher_logits=teacher)
    assert_same_with_gradients(found, expected, [logits])


def test_the_softmax_form_of_wilsons_segmentation_loss():
    logits, teacher = (
        torch.randn(2, 4, 3, 3).double().requires_grad_(),
        torch.randn(2, 3, 3, 3).double().softmax(1),
    )
    pseudo, tags = torch.randn(2, 4, 3, 3).double().softmax(1), torch.ones(2, 4)
    pseudo[1, 3] = 0  # This image's pseudo-labels miss its tag.
    log_q, new = logits[0].log_softmax(0), pseudo[0, 3]
    expected = -(new * log_q[3] + (1 - new) * (teacher[0] * log_q[:3]).sum(0)).mean() / (1 + 1e-5)
    assert_same_with_gradients(
        softmax_segmentation_loss(logits, pseudo, teacher, tags), expected, [logits]
    )


@torch.no_grad()
def test_mean_rows_change_no_prediction():
    classifier, features = torch.nn.Conv2d(6, 5, 1), torch.randn(2, 6, 9, 9)
    MeanInit()(classifier, 3)
    logits = classifier(features)
    torch.testing.assert_close(logits[:, 4], logits[:, :3].mean(1))
    assert logits.argmax(1).max() < 3


@torch.no_grad()
def test_a_new_row_starts_just_behind_its_host():
    classifier = torch.nn.Conv2d(6, 5, 1)
    HostInit([2, 0])(classifier, 3)
    logits = classifier(torch.randn(2, 6, 9, 9))
    torch.testing.assert_close(logits[:, 3:], logits[:, [2, 0]] - 1)
