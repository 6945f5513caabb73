"""Checkpoints in the MiB family's layout, against that network written out in float64."""

import pytest
import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from support import CONFIGS, compose

import mmcil
from mmcil.errors import InputError
from mmcil.seg.networks.inplace_abn import from_authors

BLOCKS, WIDTH, CHANNELS, RATES = (3, 4, 6, 3), 2, 8, (1, 6, 12, 18)
SMALL = {
    "model.backbone": dict(depth=50, stem_channels=WIDTH, base_channels=WIDTH),
    "model.decode_head": dict(in_channels=32 * WIDTH, channels=CHANNELS),
    "speed.precision": "fp32",
}


class Theirs:
    """Draws each tensor when it is first used."""

    def __init__(self, steps=(5, 2)):
        self.state, self.steps = {}, steps

    def tensor(self, name, *shape, scale=1.0):
        return self.state.setdefault(name, scale * torch.randn(shape)).double()

    def conv(self, name, x, width, side=1, stride=1, rate=1):
        scale = 1 / side / x.shape[1] ** 0.5
        weight = self.tensor(f"{name}.weight", width, x.shape[1], side, side, scale=scale)
        return F.conv2d(x, weight, None, stride, rate * (side // 2), rate)

    def abn(self, name, x, slope=0.01):
        self.state.setdefault(f"{name}.running_var", 0.5 + torch.rand(x.shape[1]))
        keys = ("running_mean", "running_var", "weight", "bias")
        mean, variance, weight, bias = (self.tensor(f"{name}.{key}", x.shape[1]) for key in keys)
        return F.leaky_relu(F.batch_norm(x, mean, variance, weight.abs() + 1e-5, bias), slope)

    def body(self, x):
        x = self.abn("body.mod1.bn1", self.conv("body.mod1.conv1", x, WIDTH, 7, 2))
        x = F.max_pool2d(x, 3, 2, 1)
        for stage, count in enumerate(BLOCKS):
            for block in range(count):
                at, width = f"body.mod{stage + 2}.block{block + 1}", WIDTH << stage
                stride, rate = 1 + (block == 0 < stage < 3), 1 + (stage == 3)
                y = self.abn(f"{at}.convs.bn1", self.conv(f"{at}.convs.conv1", x, width))
                y = self.conv(f"{at}.convs.conv2", y, width, 3, stride, rate)
                y = self.conv(f"{at}.convs.conv3", self.abn(f"{at}.convs.bn2", y), 4 * width)
                if block == 0:
                    x = self.conv(f"{at}.proj_conv", x, 4 * width, 1, stride)
                    x = self.abn(f"{at}.proj_bn", x, 1)
                x = F.leaky_relu(x + self.abn(f"{at}.convs.bn3", y, 1), 0.01)
        return x

    def __call__(self, images):
        x = self.body(images.double())
        maps = [
            self.conv(f"head.map_convs.{i}", x, CHANNELS, 3 if i else 1, 1, rate)
            for i, rate in enumerate(RATES)
        ]
        pool = self.conv("head.global_pooling_conv", x.mean((2, 3), keepdim=True), CHANNELS)
        pool = self.conv("head.pool_red_conv", self.abn("head.global_pooling_bn", pool), CHANNELS)
        x = self.conv("head.red_conv", self.abn("head.map_bn", torch.cat(maps, 1)), CHANNELS)
        x = self.abn("head.red_bn", x + pool)
        logits = [
            self.conv(f"cls.{i}", x, size) + self.tensor(f"cls.{i}.bias", size)[:, None, None]
            for i, size in enumerate(self.steps)
        ]
        return torch.cat(logits, 1)

    def saved(self):
        return dict(model_state={f"module.{key}": x for key, x in self.state.items()}, epoch=29)


def built(options):
    cfg = mmcil.load_config(CONFIGS / "mib/voc_15-5_iabn.py", {**SMALL, **options})
    cfg.model.decode_head.num_classes = 7
    return MODELS.build(cfg.model).eval()


def test_their_checkpoint_gives_their_logits():
    theirs, images = Theirs(), torch.randn(2, 3, 97, 120)
    expected, ours = theirs(images), built({})
    weights, sizes = from_authors(theirs.saved(), "a")
    ours.load_state_dict(weights)
    torch.testing.assert_close(ours(images).double(), expected, rtol=1e-4, atol=1e-4)
    assert sizes == [5, 2]


def test_their_imagenet_file_gives_their_features(tmp_path):
    theirs, images = Theirs(), torch.randn(1, 3, 64, 64)
    expected = theirs.body(images.double())
    weights = {key.replace("body.", "module."): x for key, x in theirs.state.items()}
    torch.save(dict(state_dict=weights), tmp_path / "a.pth.tar")
    ours = built({"model.backbone.init_cfg.checkpoint": str(tmp_path / "a.pth.tar")})
    ours.init_weights()
    torch.testing.assert_close(ours.backbone(images)[-1].double(), expected, rtol=1e-4, atol=1e-4)


def test_their_checkpoint_is_scored_as_the_step_that_it_belongs_to(tmp_path):
    config = compose(tmp_path, model="deeplabv3_iabn_r101")
    options = {**SMALL, "val_dataloader.dataset.indices": 8}

    def scored(*steps):
        (theirs := Theirs(steps))(torch.zeros(1, 3, 32, 32))
        torch.save(theirs.saved(), tmp_path / "a.pth")
        (entry,) = mmcil.evaluate(config, tmp_path / "a.pth", options=options)["steps"]
        return entry["step"], len(entry["per_class"])

    assert (scored(5), scored(5, 2)) == ((0, 5), (1, 7))
    with pytest.raises(InputError, match=r"classifiers of \[4, 3\] outputs"):
        scored(4, 3)
