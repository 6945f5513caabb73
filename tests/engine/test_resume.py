import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import count

import pytest
import torch
import victim
from support import (
    PROBED,
    QUICK,
    ROOT,
    Crash,
    Probe,
    as_arguments,
    assert_identical,
    compose,
    crash_at,
    results,
    run_python,
    weights,
)

import mmcil
from mmcil.compat import old_torch
from mmcil.engine.run.workdir import locked
from mmcil.errors import InputError, Interrupted
from mmcil.seg.data import StepDataset

OFTEN = {
    "default_hooks.checkpoint": dict(by_epoch=False, interval=3),
    "model.decode_head.dropout_ratio": 0.1,
}


def crashed(folder, monkeypatch, options, step=1, iteration=7):
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Probe, "calls", crash_at(step, iteration))
        mmcil.train("mib/shapes", folder, options=options)


@pytest.mark.parametrize("method", ["mib", "rw"])
def test_twenty_kills_change_no_bit(method, tmp_path):
    config = compose(tmp_path, method)
    options = {**PROBED, **OFTEN, "scenario.task": "4-1", "train_cfg.max_epochs": 4}
    options["later_steps.optim_wrapper.optimizer.lr"] = 1e-3
    calm = mmcil.train(config, tmp_path / "calm", options=options)
    # A fork server pays for importing torch once, and not at each of the restarts.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mmcil.seg", "mmcil.engine.run.driver"])
    chance, kills = random.Random(method), Counter()
    for attempt in count():
        folder = tmp_path / f"killed_{attempt}"
        while True:
            (kind,) = chance.choices(["iteration", "save", "between steps"], [6, 3, 1])
            if kills.total() == 10:
                kind = "between steps"
            moment = (
                kind,
                chance.randrange({"iteration": 6, "save": 2}.get(kind, 1)),
                chance.random() / 20,
            )
            moment = moment if kills.total() < 20 else ("never", 0, 0)
            child = context.Process(
                target=victim.train_until_killed, args=(config, folder, options, *moment)
            )
            child.start()
            child.join()
            if child.exitcode == 0:
                break
            assert child.exitcode == -signal.SIGKILL
            kills[kind] += 1
        assert_identical(weights(folder, 2), weights(tmp_path / "calm", 2))
        assert [s["per_class"] for s in results(folder)["steps"]] == [
            s["per_class"] for s in calm["steps"]
        ]
        assert not list(folder.glob("step_*/.*.partial"))
        if kills.total() == 20:
            break
    assert len(kills) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"train_cfg": dict(max_iters=10)},
        {
            "optim_wrapper.accumulative_counts": 2,
            "param_scheduler.by_epoch": True,
            "train_cfg.max_epochs": 3,
        },
        {
            "speed.precision": "fp16",
            "train_dataloader.dataset.indices": 16,
            "train_cfg.max_epochs": 4,
        },
    ],
    ids=["iterations", "accumulation", "loss scale"],
)
def test_resuming_replays_nothing_and_restores_everything(options, tmp_path, monkeypatch):
    if "speed.precision" in options and not old_torch.MODERN:
        pytest.skip("older releases have no fp16 on a CPU")
    options = {**PROBED, **OFTEN, **options}
    states = []
    remember = lambda runner: states.append(runner.optim_wrapper.state_dict().get("loss_scaler"))  # noqa: E731
    monkeypatch.setattr(Probe, "calls", {"after_train": remember})
    mmcil.train("mib/shapes", tmp_path / "calm", options=options, last_step=0)
    crashed(tmp_path / "run", monkeypatch, options, step=0)

    loaded, trained, load = [], [], StepDataset.__getitem__
    monkeypatch.setattr(StepDataset, "__getitem__", lambda s, i: loaded.append(i) or load(s, i))
    Probe.calls["before_train_iter"] = lambda runner, batch: trained.append(runner.iter)
    mmcil.train("mib/shapes", tmp_path / "run", options=options, resume=True, last_step=0)
    assert trained[0] == 6
    assert sum(isinstance(index, tuple) for index in loaded) == 4 * len(trained)
    assert_identical(weights(tmp_path / "run", 0), weights(tmp_path / "calm", 0))
    assert states[0] == states[1]
    assert (states[0] is not None) == ("speed.precision" in options)


def test_a_cut_checkpoint_falls_back_to_the_one_before(quick_run, tmp_path, monkeypatch, capsys):
    options = {**PROBED, "default_hooks.checkpoint": dict(by_epoch=False, interval=3)}
    crashed(tmp_path, monkeypatch, options)
    os.truncate(tmp_path / "step_1/iter_6.pth", 5000)
    mmcil.train("mib/shapes", tmp_path, options=options, resume=True)
    printed = capsys.readouterr().out
    assert "iter_6.pth is damaged" in printed
    assert "iter: 3" in printed
    assert_identical(weights(tmp_path), weights(quick_run))


def test_a_full_disk_leaves_the_last_checkpoint_whole(quick_run, tmp_path, monkeypatch):
    write = type(tmp_path).write_bytes

    def fill_up(path, data):
        if "step_1/.epoch_2" not in str(path):
            return write(path, data)
        write(path, data[:1000])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*epoch_2\.pth"):
        patch.setattr(type(tmp_path), "write_bytes", fill_up)
        mmcil.train("mib/shapes", tmp_path, options=QUICK)
    assert [path.name for path in (tmp_path / "step_1").glob("*.pth*")] == ["epoch_1.pth"]
    mmcil.train("mib/shapes", tmp_path, options=QUICK, resume=True)
    assert_identical(weights(tmp_path), weights(quick_run))


def test_resuming_runs_no_code_from_a_checkpoint(tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    marker, path = tmp_path / "ran", tmp_path / "step_0/epoch_1.pth"
    crashed(tmp_path, monkeypatch, PROBED, step=0, iteration=9)
    checkpoint = torch.load(path, weights_only=True)
    torch.save({**checkpoint, "extra": Payload()}, path)
    with pytest.raises(InputError, match="would run code"):
        mmcil.train("mib/shapes", tmp_path, options=PROBED, resume=True)
    checkpoint["meta"]["config"] = f"open({str(marker)!r}, 'w').close()"
    torch.save(checkpoint, path)
    mmcil.train("mib/shapes", tmp_path, options=PROBED, resume=True, last_step=0)
    assert not marker.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"scenario.void": "background"},
        {"scenario.steps": [[1, 2, 3, 4], [5], [6]]},
        {"model.decode_head.channels": 8},
        {"method.losses.kd.loss_weight": 1},
    ],
)
def test_resuming_with_changed_settings_names_the_key(quick_run, change):
    with pytest.raises(InputError, match=f"Cannot resume.*{next(iter(change))}"):
        mmcil.train("mib/shapes", quick_run, options={**QUICK, **change}, resume=True)


def test_the_lock_refuses_a_second_process_and_dies_with_its_holder(tmp_path):
    def hold():
        with locked(tmp_path):
            taken.set()
            time.sleep(60)

    context = multiprocessing.get_context("fork")
    taken = context.Event()
    holder = context.Process(target=hold)
    holder.start()
    try:
        assert taken.wait(30)
        with pytest.raises(InputError, match="Another process is working in"):
            mmcil.train("mib/shapes", tmp_path, options=QUICK, resume=True)
    finally:
        holder.kill()
        holder.join()
    assert mmcil.train("mib/shapes", tmp_path, options=QUICK, resume=True, last_step=0)["steps"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_the_whole_job_saves_and_exits(number, tmp_path):
    options = {**QUICK, "train_cfg.max_epochs": 10, "train_dataloader.num_workers": 1}
    arguments = [ROOT / "tools/train.py", "mib/shapes", "--work-dir", tmp_path / "run", "--resume"]
    command = [sys.executable, *arguments, *as_arguments(options)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as job:
        next(line for line in job.stdout if "Epoch(train)" in line)
        os.killpg(job.pid, number)
        errors = job.communicate(timeout=60)[1]
    assert job.returncode == 143
    assert "Continue with --resume" in errors
    assert "Traceback" not in errors
    assert (tmp_path / "run/step_0/interrupted.pth").exists()
    for name in ("run", "calm"):
        mmcil.train("mib/shapes", tmp_path / name, options=options, resume=True, last_step=0)
    assert_identical(weights(tmp_path / "run", 0), weights(tmp_path / "calm", 0))


def test_a_signal_after_the_last_iteration_or_between_trainings_stops_too(
    quick_run, tmp_path, monkeypatch
):
    for point in ("after_train", "after_test_iter"):
        monkeypatch.setattr(
            Probe, "calls", {point: lambda *_, **__: signal.raise_signal(signal.SIGUSR1)}
        )
        with pytest.raises(Interrupted):
            mmcil.train("mib/shapes", tmp_path, options=PROBED, resume=True)
        assert not (tmp_path / "step_1").exists()
    os.truncate(tmp_path / "step_0/final.pth", 100)
    Probe.calls = {}
    mmcil.train("mib/shapes", tmp_path, options=PROBED, resume=True)
    assert_identical(weights(tmp_path), weights(quick_run))


def test_resuming_a_finished_run_exits_0(quick_run):
    arguments = ["mib/shapes", "--work-dir", quick_run, "--resume", *as_arguments(QUICK)]
    done = run_python(ROOT / "tools/train.py", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Epoch(train)" not in done.stdout
