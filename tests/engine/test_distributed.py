import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import ranks
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import (
    METHODS,
    PROBED,
    QUICK,
    QUICK_DETECTION,
    ROOT,
    Probe,
    as_arguments,
    assert_identical,
    compose,
    free_port,
    logged,
    results,
    torchrun,
    weights,
)

import mmcil
from mmcil.engine.training.sampler import shares

# With normalisation frozen or per image, how a batch is split cannot matter.
EXACT = {
    **PROBED,
    "speed.precision": "fp32",
    "model.backbone.norm_eval": True,
    "model.decode_head.norm_cfg": dict(type="GN", num_groups=4),
    "default_hooks.checkpoint": dict(by_epoch=False, interval=2),
    "train_cfg.max_epochs": 1,
    "optim_wrapper.optimizer.lr": 0.01,
    "later_steps.optim_wrapper.optimizer.lr": 1e-3,
}
RESUMABLE = {key: EXACT[key] for key in ("custom_hooks", "default_hooks.checkpoint")}
# Methods with a protocol of their own, by the options that shorten their shapes config.
SHIPPED = {
    "mma": {**QUICK_DETECTION, "train_dataloader.dataset.indices": 160},
    # One shot, so that one process imprints nothing.
    "pifs": {
        **QUICK,
        "scenario.shots": 1,
        "scenario.classes_per_step": 1,
        "later_steps.train_cfg.max_iters": 5,
    },
    "strict": {**QUICK, "model.decode_head.loss_decode": {}},
    "unlabeled_loss": QUICK,
    "ewf": QUICK,
    "plop": QUICK,
    "dkd": {
        **QUICK,
        "model.decode_head.loss_decode": {},
        "method.first_step.supervision.positive_weight": 20,
    },
    "wilson": {**QUICK, "method.hooks.warm_up.epochs": 0.5},
}

SOLVED = {"train_dataloader.dataset.indices": 25, "val_dataloader.dataset.indices": 5}


def task(folder, method, name, **keys):
    config = compose(folder / "configs", method)
    return {
        "config": str(config),
        "work_dir": str(folder / method / name),
        "options": EXACT,
        **keys,
    }


def in_processes(folder, tasks, count=2):
    (folder / "tasks.json").write_text(json.dumps(tasks))
    return torchrun(ranks.__file__, folder / "tasks.json", processes=count)


@pytest.fixture(scope="module")
def two(tmp_path_factory, private_cache):
    """Each method in two processes: once undisturbed, and once crashed in step 1 and resumed."""
    folder = tmp_path_factory.mktemp("two")
    tasks = [task(folder, method, "calm") for method in METHODS]
    for method in METHODS:
        tasks.append(
            task(folder, method, "resumed", crash=[1, 3], base=str(folder / method / "calm"))
        )
    for name, options in SHIPPED.items():
        calm = dict(config=f"{name}/shapes", work_dir=str(folder / name / "calm"))
        calm["options"] = {**options, **RESUMABLE}
        resumed = dict(work_dir=str(folder / name / "resumed"), base=calm["work_dir"])
        tasks += [calm, {**calm, **resumed, "crash": [1, 3]}]
    solved = dict(config="closed_form/shapes", work_dir=str(folder / "solved"), options=SOLVED)
    done = in_processes(folder, [*tasks, {**solved, "last_step": 0}, solved])
    assert done.returncode == 0, done.stderr
    return folder


def assert_same_gradients(first, second):
    ours, theirs = (
        torch.cat([g.flatten() for g in torch.load(path) if g is not None])
        for path in (first, second)
    )
    assert (ours - theirs).abs().max() <= 1e-5 * theirs.abs().max()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_in_two_processes_and_through_a_resume(method, two, monkeypatch):
    calm, one = two / method / "calm", two / method / "one"
    assert_identical(weights(two / method / "resumed"), weights(calm))
    monkeypatch.setattr(Probe, "calls", {})
    ranks.perform(task(two, method, "one", base=str(calm)))
    for rank in (0, 1):
        assert_same_gradients(calm / f"step_1/gradients_{rank}.pt", one / "step_1/gradients_0.pt")
    torch.testing.assert_close(weights(calm), weights(one), rtol=1e-3, atol=1e-4)
    sizes = [
        results(calm)["protocol"][key] for key in ("processes", "effective_batch", "norm_batch")
    ]
    assert sizes == [2, 4, 2]


@pytest.mark.parametrize("name", SHIPPED)
def test_every_protocol_in_two_processes_and_through_a_resume(name, two):
    calm = two / name / "calm"
    last = len(results(calm)["steps"]) - 1
    assert_identical(weights(two / name / "resumed", last), weights(calm, last))
    assert_same_gradients(*(calm / f"step_1/gradients_{rank}.pt" for rank in (0, 1)))
    (by_one,) = mmcil.evaluate(calm / "run_config.py", calm / f"step_{last}/final.pth")["steps"]
    assert by_one["metrics"]["all"] > 0
    assert by_one["per_class"] == pytest.approx(results(calm)["steps"][-1]["per_class"], abs=1e-3)


def test_running_sums_reduce_over_processes_and_survive_a_resume(two, tmp_path):
    mmcil.train("closed_form/shapes", tmp_path, options=SOLVED)
    saved = [torch.load(run / "step_1/final.pth")["carried"] for run in (two / "solved", tmp_path)]
    assert saved[0]["closed_form"].pop("backbone") == saved[1]["closed_form"].pop("backbone")
    torch.testing.assert_close(*saved, rtol=1e-9, atol=1e-6)
    torch.testing.assert_close(weights(two / "solved"), weights(tmp_path))


def test_one_process_and_two_count_the_same_pixels(two, tmp_path):
    calm = two / "mib/calm"
    copy = shutil.copytree(calm, tmp_path / "copy")
    (copy / "step_1/step.json").unlink()
    mmcil.train(calm / "run_config.py", copy, resume=True)
    by_two, by_one = (json.loads((run / "step_1/step.json").read_text()) for run in (calm, copy))
    assert by_two["confusion"] == by_one["confusion"]
    assert sum(map(sum, by_two["confusion"])) == 9 * 64 * 64
    assert torch.tensor(by_two["confusion"]).any(0).sum() > 2


def test_accumulation_gives_the_gradients_of_the_whole_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(Probe, "calls", {})
    for passes in (1, 2):
        options = {
            **EXACT,
            "model.decode_head.loss_decode": {},
            "optim_wrapper.accumulative_counts": passes,
        }
        ranks.perform(task(tmp_path, "mib", str(passes), options=options, last_step=0))
    assert_same_gradients(*(tmp_path / f"mib/{n}/step_0/gradients_0.pt" for n in (1, 2)))
    torch.testing.assert_close(
        *(weights(tmp_path / f"mib/{n}", 0) for n in (1, 2)), rtol=1e-3, atol=1e-4
    )
    protocol = results(tmp_path / "mib/2")["protocol"]
    assert (protocol["effective_batch"], protocol["norm_batch"]) == (4, 2)


def test_uneven_shares_give_one_processs_gradient(tmp_path, monkeypatch):
    monkeypatch.setattr(Probe, "calls", {})
    renormalised = {"model.backbone.norm_eval": False, "method.normalisation": "renorm"}
    cases = {
        "ten": {"train_dataloader.batch_size": 10, **renormalised},
        "two": {"train_dataloader.batch_size": 2, "model.decode_head.loss_decode": {}},
    }
    tasks = []
    for name, options in cases.items():
        ranks.perform(one := task(tmp_path, "mib", f"{name}/one", options={**EXACT, **options}))
        tasks.append(dict(one, work_dir=one["work_dir"] + "_of_three", base=one["work_dir"]))
    done = in_processes(tmp_path, tasks, 3)
    assert done.returncode == 0, done.stderr
    assert "batch 10 (3 or 4 per process)" in done.stdout and "outnumber" in done.stdout
    for name in cases:
        one, three = (tmp_path / "mib" / name / own for own in ("one", "one_of_three"))
        assert_same_gradients(three / "step_1/gradients_2.pt", one / "step_1/gradients_0.pt")
        assert logged(three / "step_1")["loss"] == pytest.approx(
            logged(one / "step_1")["loss"], 1e-3
        )
    assert results(tmp_path / "mib/ten/one_of_three")["protocol"]["norm_batch"] == 10


@given(st.integers(1, 30), st.integers(1, 70), st.integers(1, 4))
def test_shares_hold_each_image_equally_often(units, processes, passes):
    sizes = shares(units * passes, processes, passes)
    assert sum(sizes) % (units * passes) == 0 and not any(size % passes for size in sizes)
    assert 0 < min(sizes) >= max(sizes) - passes
    assert sum(sizes) == units * passes or processes > units


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_the_launch_script_saves_and_exits(number, tmp_path):
    environment = {**os.environ, "PYTHON": sys.executable, "PORT": str(free_port())}
    command = [ROOT / "tools/dist_train.sh", "mib/shapes", "2", "--work-dir", tmp_path]
    command += as_arguments({**QUICK, "train_cfg.max_epochs": 1000})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
        next(line for line in job.stdout if "Epoch(train)" in line)
        job.send_signal(number)
        job.communicate(timeout=60)
    assert job.returncode == 143
    assert (tmp_path / "step_0/interrupted.pth").exists()


def test_one_failure_ends_all_processes_with_its_cause(tmp_path):
    done = in_processes(tmp_path, [task(tmp_path, "mib", "run", fail=True)])
    assert done.returncode == 1
    assert "the disk of process 1 is gone" in done.stderr


@pytest.mark.slow
def test_the_launch_scripts_train_and_repeat_the_scores(tmp_path):
    environment = {**os.environ, "PYTHON": sys.executable, "PORT": str(free_port())}
    train = [ROOT / "tools/dist_train.sh", "mib/shapes", "2", "--work-dir", tmp_path]
    test = [ROOT / "tools/dist_test.sh", "mib/shapes", tmp_path / "step_1/final.pth", "2"]
    options = {**QUICK, "model.backbone.norm_cfg.type": "SyncBN", "train_cfg.val_interval": 1}
    for command in (train, [*test, "--out", tmp_path / "test.json"]):
        subprocess.run([*command, *as_arguments(options)], env=environment, check=True, timeout=300)
    (entry,) = json.loads((tmp_path / "test.json").read_text())["steps"]
    assert entry["per_class"] == results(tmp_path)["steps"][1]["per_class"]
