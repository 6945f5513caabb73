"""The faults of a GPU machine, brought about on a CPU."""

import pytest
import torch
from folders import put
from support import PROBED, QUICK, Probe, compose

import mmcil
from mmcil.compat import old_torch
from mmcil.engine.training import hardware
from mmcil.engine.training.optim import StepOptimWrapper
from mmcil.errors import InputError


def test_a_gpu_that_torch_cannot_use_is_not_passed_over(monkeypatch):
    if torch.cuda.is_available() or not torch.backends.cuda.is_built():
        pytest.skip("needs a CUDA build of torch that finds no GPU")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(InputError, match=r"(?s)cannot use it: .+ CUDA_VISIBLE_DEVICES="):
        mmcil.train("mib/shapes", dry_run=True)


def test_a_dry_run_prints_the_plan(capsys):
    mmcil.train("mib/shapes", options={**QUICK, "speed.precision": "fp32"}, dry_run=True)
    devices, _, schedule, *_ = capsys.readouterr().out.splitlines()
    assert devices == f"On {hardware.describe_devices(1)}, in fp32"
    assert schedule == "  train: 14 iterations, batch 4, learning rate 0.1"


@pytest.mark.parametrize(
    ("files", "variables", "megabytes"),
    [
        ({"job/memory.max": 64 << 20, "job/step/memory.max": "max"}, {}, 64),
        ({"memory/job/memory.limit_in_bytes": 32 << 20}, dict(LOCAL_WORLD_SIZE="2"), 16),
        ({}, dict(SLURM_MEM_PER_NODE="80", SLURM_STEP_TASKS_PER_NODE="4(x2),3"), 20),
        ({}, dict(SLURM_MEM_PER_CPU="10", SLURM_CPUS_ON_NODE="3"), 30),
    ],
)
def test_memory_is_what_the_job_may_use(files, variables, megabytes, tmp_path, monkeypatch):
    for name, limit in files.items():
        put(tmp_path / name, limit)
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "MEMBERSHIP", put(tmp_path / "a", "4:memory:/job\n0::/job/step"))
    monkeypatch.setattr("os.environ", variables)
    assert hardware.memory_per_process() == megabytes << 20


@pytest.mark.skipif(not old_torch.MODERN, reason="older releases fuse nothing by default")
def test_an_overflow_in_the_first_update_leaves_no_trace(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, 1e20))
    device, ends = "cuda" if torch.cuda.is_available() else "cpu", []
    for fused in (True, False):
        weight = torch.ones(9, device=device, requires_grad=True)
        optimizer = torch.optim.SGD([weight], 0.1, momentum=0.9, nesterov=True, fused=fused)
        wrapper = StepOptimWrapper(loss_scaling=True, optimizer=optimizer)
        for factor in (torch.inf, 1, 1):
            wrapper.update_params(factor * weight.square().sum())
        ends.append(weight.detach())
    torch.testing.assert_close(*ends)
    assert 0 < ends[0][0] < 0.5


@pytest.mark.parametrize("method", ["mib", "wilson", "plop"])
def test_each_trainable_tensor_gets_a_gradient_beside_an_auxiliary_head(
    method, tmp_path, monkeypatch
):
    lacking = []

    def watch(runner):
        def before_update(*_):
            named = runner.model.named_parameters()
            lacking.append([name for name, x in named if x.requires_grad and x.grad is None])

        runner.optim_wrapper.optimizer.register_step_pre_hook(before_update)

    monkeypatch.setattr(Probe, "calls", {"before_train": watch})
    cfg = mmcil.load_config(compose(tmp_path) if method == "mib" else f"{method}/shapes")
    cfg.model.auxiliary_head = dict(cfg.model.decode_head)
    mmcil.train(cfg, tmp_path / "run", options={"custom_hooks": PROBED["custom_hooks"]}, smoke=True)
    assert len(lacking) >= 4 and not any(lacking)
