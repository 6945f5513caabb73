"""Parts that a user writes from the manual."""

import pytest
import torch
from mmengine.hooks import Hook
from mmseg.registry import HOOKS, MODELS
from support import QUICK, weights

import mmcil
from mmcil.errors import InputError
from mmcil.seg import Classifier


@MODELS.register_module(force=True)
class AdaptedClassifier(Classifier):
    """Gains one more residual layer in each later step."""

    def __init__(self, layer, classes, step_index):
        super().__init__()
        self.weight = torch.nn.Parameter(0.1 * torch.randn(classes, layer.in_channels, 1, 1))
        self.adapters = torch.nn.ModuleList()
        for _ in range(step_index):
            self.adapters.append(torch.nn.Conv2d(layer.in_channels, layer.in_channels, 1))
            self.adapters[-1].starts_fresh = True

    def classify(self, features):
        for adapter in self.adapters:
            features = features + adapter(features)
        return torch.nn.functional.conv2d(features, self.weight)


@HOOKS.register_module(force=True)
class ReadingHook(Hook):
    read = []  # noqa: RUF012

    def __init__(self, step_index, previous_checkpoint, divisor=1):
        if previous_checkpoint:
            self.read.append((step_index, torch.load(previous_checkpoint)["meta"]["step"]))
        self.share = 1 / divisor


def test_parts_know_their_step_read_the_last_one_and_add_layers(tmp_path):
    options = {
        **QUICK,
        "scenario.task": "4-1",
        "method.classifier": dict(type="AdaptedClassifier"),
        "method.init": None,
        "method.hooks.reading": dict(type="ReadingHook"),
    }
    mmcil.train("mib/shapes", tmp_path, options=options, smoke=True)
    assert ReadingHook.read == [(1, 0), (2, 1)]
    first, second = (weights(tmp_path, step) for step in (1, 2))
    key = "decode_head.conv_seg.adapters.{}.weight".format
    assert key(1) in second and key(1) not in first
    assert torch.dist(first[key(0)], second[key(0)]) < torch.dist(first[key(0)], second[key(1)]) / 2


def test_an_error_in_a_users_part_shows_its_line():
    options = {**QUICK, "method.first_step.hooks.reading": dict(type="ReadingHook", divisor=0)}
    with pytest.raises(InputError, match=r"test_extension_points.py.*\n.*1 / divisor"):
        mmcil.train("mib/shapes", options=options, dry_run=True)
