"""What only a GPU can show. Run these with `make test-gpu`."""

import math
import os
import signal
import subprocess
import sys

import pytest
import reference
import torch
from support import PROBED, QUICK, ROOT, Probe, as_arguments, compose, free_port, results, torchrun

import mmcil
from mmcil.compat import old_torch
from mmcil.engine.speed import options as speed
from mmcil.functional import compiling, mib_loss
from mmcil.functional.pixels.driver import loss_compiler

needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a GPU and `make test-gpu`"
)


@pytest.mark.parametrize(
    ("major", "precision", "compiles"), [(9, "bf16", True), (7, "fp16", True), (6, "fp32", False)]
)
@pytest.mark.skipif(not old_torch.MODERN, reason="older releases compile nothing by default")
def test_defaults_follow_the_gpu_generation(major, precision, compiles, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (major, 0))
    short, long = (speed.Speed().chosen(iterations) for iterations in (100, 100_000))
    assert short.precision == precision
    assert not short.compile_losses and not short.compile_network
    assert long.compile_losses == long.compile_network == compiles


@needs_gpu
@pytest.mark.parametrize("scale", [3, 30])
def test_compiled_losses_match_float64(scale):
    logits = (scale * torch.randn(3, 21, 33, 33, device="cuda")).requires_grad_()
    teacher = scale * torch.randn(3, 16, 33, 33, device="cuda")
    target = torch.randint(21, (3, 513, 513), device="cuda")
    full = [reference.upsample(x, (513, 513)) for x in (logits, teacher)]
    ce, kd = mib_loss(logits, teacher, target)
    assert any(loss_compiler().verdicts.values())
    reference.assert_same_loss(ce, reference.unbiased_cross_entropy(*full, target).mean(), logits)
    reference.assert_same_loss(
        kd, reference.unbiased_distillation(*full, target).mean() / 16, logits
    )


@needs_gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("method", ["mib", "rw"])
def test_each_precision_trains(method, precision, tmp_path):
    options = {**PROBED, "speed": dict(precision=precision)}
    run = mmcil.train(compose(tmp_path, method), tmp_path / "run", options=options)
    assert run["protocol"]["precision"] == precision
    first, second = (step["metrics"] for step in run["steps"])
    assert first["old"] > 40
    assert second["new"] > 20


@needs_gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_compiled_code_proves_itself_and_trains(precision, tmp_path, monkeypatch, caplog):
    # At this size, launching the kernels is all the work, and either form may win.
    monkeypatch.setattr(compiling, "TIMING_NOISE", math.inf)
    options = dict(precision=precision, compile_losses=True, compile_network=True)
    run = mmcil.train("mib/shapes", tmp_path, options={**QUICK, "speed": options})
    assert "without torch.compile" not in caplog.text
    assert min(run["steps"][1]["metrics"][key] for key in ("old", "new")) > 20


@needs_gpu
def test_an_iteration_never_waits_for_the_gpu(tmp_path, monkeypatch):
    watched = []

    def watch_second_iteration(runner, batch):
        torch.cuda.set_sync_debug_mode("error" if runner.iter == 1 else "default")
        watched.append(runner.iter)

    monkeypatch.setattr(Probe, "calls", {"before_train_iter": watch_second_iteration})
    try:
        mmcil.train("mib/shapes", tmp_path, options=PROBED)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert watched.count(2) == 2


@needs_gpu
def test_nccl_trains_and_stops_on_a_signal(tmp_path):
    options = as_arguments({**QUICK, "train_cfg.max_epochs": 1000, "sync_bn": "torch"})
    environment = {**os.environ, "PYTHON": sys.executable, "PORT": str(free_port())}
    command = [ROOT / "tools/dist_train.sh", "mib/shapes", "1", "--work-dir", tmp_path, *options]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
        next(line for line in job.stdout if "Epoch(train)" in line)
        job.send_signal(signal.SIGUSR1)
        job.communicate(timeout=60)
    assert job.returncode == 143 and (tmp_path / "step_0/interrupted.pth").exists()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs and `make test-gpu`")
def test_two_gpus_synchronise_normalisation_and_score_as_one(tmp_path):
    done = torchrun(
        ROOT / "tools/train.py", "mib/shapes", "--launcher=pytorch", f"--work-dir={tmp_path}/two"
    )
    assert done.returncode == 0, done.stderr
    one, two = mmcil.train("mib/shapes", tmp_path / "one"), results(tmp_path / "two")
    assert two["protocol"]["norm_batch"] == one["protocol"]["norm_batch"]
    assert two["steps"][1]["metrics"] == pytest.approx(one["steps"][1]["metrics"], abs=5)
