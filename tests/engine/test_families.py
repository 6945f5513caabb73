import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from support import QUICK, ROOT, assert_identical, weights

import mmcil
from mmcil.deploy.conformance import NonConforming
from mmcil.det import DetectorFamily
from mmcil.engine import FAMILIES, ClassAxis
from mmcil.engine.config.loading import read_config
from mmcil.engine.family.axes import find_axis
from mmcil.errors import InputError

sizes = st.integers(1, 3)


@given(st.integers(0, 1), sizes, sizes, st.integers(0, 2), sizes, sizes)
def test_growth_puts_every_entry_where_its_class_is(dim, rows, groups, trailing, old, added):
    def named(classes):
        """Each entry's value spells its group, its class (or 9 if it trails) and its row."""
        block = [10 * c + r for c in range(classes) for r in range(rows)]
        block += [90 + r for r in range(trailing)]
        column = torch.tensor([100.0 * g + x for g in range(groups) for x in block])
        return torch.stack([column, column], 1 - dim)

    axis, expected = ClassAxis(dim, rows, groups, trailing), named(old + added)
    assert axis.grows(named(old), expected) and not axis.grows(expected, named(old))
    assert not axis.grows(torch.cat([named(old)] * 2, 1 - dim), expected)
    is_new = (expected % 100 // 10 >= old) & (expected % 100 < 90)
    grown = axis.copy_old(named(old), torch.full_like(expected, -1))
    assert_identical(grown, expected.masked_fill(is_new, -1))
    if 1 in (rows, groups):
        assert find_axis("", named(old), named(old + 1), old, groups > 1) == axis


@pytest.fixture
def own_families(monkeypatch):
    monkeypatch.setattr(FAMILIES, "_module_dict", dict(FAMILIES.module_dict))


@pytest.mark.parametrize(("name", "family"), [("mib", "DenseFamily"), ("mma", "RCNNFamily")])
def test_the_shipped_families_conform(name, family):
    assert mmcil.check_family(f"{name}/shapes") == family


def test_the_manuals_family_conforms_and_keeps_the_old_classes(own_families, tmp_path, monkeypatch):
    module, config = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/new_family.md").read_text(), re.S
    )
    (tmp_path / "prototypes.py").write_text(module)
    (tmp_path / "mine.py").write_text(config)
    monkeypatch.syspath_prepend(tmp_path)
    assert mmcil.check_family(tmp_path / "mine.py") == "PrototypeFamily"
    options = {key: value for key, value in QUICK.items() if "loss_decode" not in key}
    options["train_cfg.max_epochs"] = 4

    def scores(name, base=None, **more):
        run = mmcil.train(tmp_path / "mine.py", tmp_path / name, base=base, options=options | more)
        return run["steps"][1]["metrics"]

    taught = scores("taught")
    tuned = scores("tuned", tmp_path / "taught", **{"method.labeller": None})
    assert taught["old"] > tuned["old"] + 20 and taught["new"] > 10
    assert weights(tmp_path / "taught")["decode_head.prototypes"].shape == (32, 7)
    with pytest.raises(InputError, match="own losses"):
        scores("refused", **{"method.losses": dict(kd=dict(type="DistillationLoss"))})


def retinanet():
    model = read_config("mma/shapes").model
    anchors = dict(type="AnchorGenerator", scales=[2], ratios=[0.5, 1, 2], strides=[8])
    head = dict(num_classes=6, in_channels=8, feat_channels=8, stacked_convs=1)
    return dict(
        type="RetinaNet",
        data_preprocessor=model.data_preprocessor,
        backbone=dict(
            type="ResNet",
            depth=18,
            base_channels=16,
            num_stages=2,
            strides=(1, 2),
            dilations=(1, 1),
            out_indices=(1,),
        ),
        neck=dict(type="FPN", in_channels=[32], out_channels=8, num_outs=1),
        bbox_head=dict(
            head,
            type="RetinaHead",
            anchor_generator=anchors,
            loss_cls=dict(type="FocalLoss", use_sigmoid=True),
        ),
        train_cfg=dict(
            assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4),
            sampler=dict(type="PseudoSampler"),
            allowed_border=-1,
            pos_weight=-1,
        ),
        test_cfg=dict(
            nms_pre=50, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.5), max_per_img=5
        ),
    )


def test_conformance_notices_rows_in_the_wrong_order(own_families):
    config = Config(dict(model=retinanet()))

    @FAMILIES.register_module()
    class Anchored(DetectorFamily):
        def accepts(self, model):
            return model["type"] == "RetinaNet"

    with pytest.raises(NonConforming, match="growth leaves"):
        mmcil.check_family(config)
    Anchored.anchor_major = ("*.retina_cls.*",)
    assert mmcil.check_family(config) == "Anchored"
