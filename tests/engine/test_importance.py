"""EWC, PI and RW in real runs, replayed in float64 from the gradients that each update saw."""

import pytest
import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from support import QUICK, Probe, compose, step_of

import mmcil
from mmcil.det.families.rcnn.family import RCNNFamily
from mmcil.engine.config.loading import read_config
from mmcil.errors import InputError

NAMES = [
    "backbone.layer2.1.conv2.weight",
    "decode_head.conv_seg.weight",
    "decode_head.conv_seg.bias",
]
WEIGHT = {"ewc": 500, "pi": 500, "rw": 100}
history = {}


def listen(runner, key):
    parameters = dict(runner.model.named_parameters())

    def record(*_):
        copies = {
            n: (parameters[n].detach().double().cpu(), parameters[n].grad.double().cpu())
            for n in NAMES
        }
        history.setdefault((step_of(runner), key), []).append(copies)

    runner.optim_wrapper.optimizer.register_step_pre_hook(record)


@HOOKS.register_module(force=True)
class BeforePenalty(Hook):
    priority = 1

    def before_train(self, runner):
        listen(runner, "raw")


def unit(values):
    return (values - values.min()) / (values.max() - values.min() + 1e-8)


def padded(old, like, fill):
    return F.pad(old, [0, 0] * (old.ndim - 1) + [0, len(like) - len(old)], value=fill)


def replay(method, updates, end, fisher, score):
    """Return one parameter's Fisher estimate and score at the end of a step."""
    start = earlier = updates[0][0]
    fisher = torch.ones_like(start) if fisher is None else padded(fisher, start, 1)
    gain = torch.zeros_like(start)
    for iteration, (now, gradient) in enumerate(updates):
        if method == "pi":
            gain, earlier = gain + gradient * (earlier - now), now
        elif method == "rw" and iteration % 10 == 0:
            change = now - earlier
            gain, earlier = gain - gradient * change / (0.5 * fisher * change**2 + 1e-8), now
        fisher = 0.9 * gradient**2 + 0.1 * fisher
    if method == "pi":
        gain = (gain / ((end - start) ** 2 + 1e-20)).clamp(min=0)
        return fisher, gain if score is None else gain + padded(score, gain, 0)
    gain = gain.clamp(min=0)
    if score is not None:
        gain[: len(score)] = (gain[: len(score)] + score) / 2
    return fisher, gain


def assert_near(ours, exact):
    assert exact.norm() > 0
    assert (ours - exact).norm() <= 1e-3 * exact.norm()


@pytest.mark.parametrize("method", WEIGHT)
def test_statistics_and_penalty_match_float64(method, tmp_path, monkeypatch):
    history.clear()
    monkeypatch.setattr(
        Probe, "calls", {"before_train": lambda runner: listen(runner, "penalised")}
    )
    options = {
        **QUICK,
        "scenario.task": "4-1",
        "train_cfg": dict(max_iters=12),
        "later_steps.optim_wrapper.optimizer.lr": 1e-3,
        "custom_hooks": [dict(type="BeforePenalty"), dict(type="Probe")],
    }
    mmcil.train(compose(tmp_path, method), tmp_path / "run", options=options)
    saved = [torch.load(tmp_path / f"run/step_{s}/final.pth", weights_only=True) for s in range(3)]
    for name in NAMES:
        fisher = score = None
        for step, checkpoint in enumerate(saved):
            updates = [update[name] for update in history[step, "raw"]]
            (now, raw), (_, penalised) = updates[-1], history[step, "penalised"][-1][name]
            if step == 0:
                assert torch.equal(raw, penalised)
            else:
                importance = (method != "pi") * unit(fisher) + (method != "ewc") * unit(score)
                anchor, leaf = saved[step - 1]["state_dict"][name].double(), now.requires_grad_()
                penalty = WEIGHT[method] * (importance * (leaf[: len(anchor)] - anchor) ** 2).sum()
                assert_near(penalised - raw, torch.autograd.grad(penalty, leaf)[0])
                now.requires_grad_(False)
            end = checkpoint["state_dict"][name].double()
            fisher, score = replay(method, updates, end, fisher, score)
            stored = checkpoint["importance"][method]
            assert (
                stored.keys()
                == {"ewc": {"fisher"}, "pi": {"score"}, "rw": {"fisher", "score"}}[method]
            )
            for key, tensors in stored.items():
                assert_near(tensors[name], fisher if key == "fisher" else score)


def test_missing_importance_is_an_error_before_training(tmp_path):
    options = {**QUICK, "method.first_step": None}
    with pytest.raises(InputError, match=r"method\.first_step\.hooks"):
        mmcil.train(compose(tmp_path, "ewc"), tmp_path / "run", options=options)
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_without_importance_is_an_error(tmp_path):
    config, path = compose(tmp_path, "pi"), tmp_path / "run/step_0/final.pth"
    mmcil.train(config, tmp_path / "run", options=QUICK, last_step=0)
    torch.save({**torch.load(path, weights_only=True), "importance": {}}, path)
    with pytest.raises(InputError, match="holds no PI importance weights"):
        mmcil.train(config, tmp_path / "run", options=QUICK, resume=True)


@pytest.mark.parametrize("hook", ["EWCHook", "PIHook", "RWHook"])
def test_a_detectors_background_row_stays_last(hook, tmp_path):
    name, old = "roi_head.bbox_head.fc_cls.bias", torch.tensor([1.0, 2, 3])
    statistics = {key: {name: old} for key in ("fisher", "score")}
    built = HOOKS.build(dict(type=hook))
    saved = dict(state_dict={name: old}, importance={built.name: statistics})
    torch.save(saved, tmp_path / "a.pth")
    built.parameters = {name: torch.zeros(5)}
    built.axes = RCNNFamily().class_axes(read_config("mma/shapes").model)
    built._load_previous(tmp_path / "a.pth")
    assert built._anchors[name].tolist() == [1, 2, 0, 0, 3]
    assert built._root_importance[name][2:].bool().tolist() == [False, False, True]
