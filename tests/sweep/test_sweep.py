import json
import pickle
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from support import QUICK, assert_identical, compose, on_tiny_model, results, weights

import mmcil
from mmcil.cli import main
from mmcil.errors import InputError, TrainingError
from mmcil.report.formats import as_text
from mmcil.report.table import runs_table
from mmcil.sweep import executors, tuning
from mmcil.sweep.grid import expand
from mmcil.sweep.jobs import plan_jobs


@pytest.fixture
def commands(monkeypatch):
    """Run each job's command in this process, which saves importing torch for each."""
    seen = []

    def run(command):
        seen.append(command.arguments)
        main(command.arguments[3:])

    monkeypatch.setattr(executors.Command, "__call__", run)
    return seen


def test_eight_runs_share_one_base_and_score_as_separate_runs(commands, tmp_path):
    configs = [compose(tmp_path / "c", method) for method in ("ft", "lwf", "ilt", "mib")]
    options = {**QUICK, "train_cfg.max_epochs": 1, "later_steps.optim_wrapper.optimizer.lr": 1e-3}
    sweep = dict(
        work_dir=tmp_path / "sweep", grid={"scenario.task": ["4-2", "4-1"]}, options=options
    )
    rows = mmcil.run_sweep(configs, **sweep)
    assert len(rows) == 8
    assert len(list(tmp_path.glob("sweep/**/step_0/2*/*.log"))) == 1
    alone = mmcil.train(configs[2], tmp_path / "alone", options={**options, "scenario.task": "4-1"})
    assert rows["c/ilt_tiny task=4-1"][0]["steps"][2]["metrics"] == alone["steps"][2]["metrics"]
    assert_identical(
        weights(tmp_path / "sweep/c_ilt_tiny__task=4-1", 2), weights(tmp_path / "alone", 2)
    )
    assert mmcil.run_sweep(configs, **sweep) == rows
    assert len(commands) == 9


def test_only_equal_base_steps_are_shared(voc, tmp_path):
    def bases(names, grid=None):
        runs = expand([on_tiny_model(name) for name in names], grid, {}, voc)
        return len({job.base for job in plan_jobs(runs, tmp_path, tmp_path)})

    assert (
        bases([f"{m}/voc_{t}" for m in ("ft", "lwf", "ilt", "mib") for t in ("15-5", "15-1")]) == 1
    )
    assert bases([f"{m}/voc_15-5" for m in ("ft", "lwf_mc", "ewc", "pi", "rw")]) == 3
    assert bases(["ft/voc_15-5"], {"later_steps.optim_wrapper.optimizer.lr": [1, 2]}) == 1
    for key, values in {
        "seed": [0, 1],
        "scenario.setting": ["overlapped", "disjoint"],
        "scenario.void": ["ignore", "background"],
        "model.decode_head.channels": [8, 16],
        "train_cfg.max_epochs": [1, 2],
    }.items():
        assert bases(["ft/voc_15-5"], {key: values}) == 2


@pytest.mark.slow
def test_a_failed_run_does_not_stop_the_others(tmp_path, capsys):
    grid = {"method.losses.kd.loss_weight": [1e60, 10]}
    with pytest.raises(TrainingError, match=r"(?s)1 of 2 runs failed.*loss_kd became inf"):
        mmcil.run_sweep(["mib/shapes"], tmp_path, grid=grid, options=QUICK)
    assert len(results(tmp_path / "mib_shapes__loss_weight=10")["steps"]) == 2
    assert "| mib/shapes loss_weight=10 |" in capsys.readouterr().out


def test_tuning_chooses_on_held_out_images_then_trains_on_all(commands, quick_run, tmp_path):
    key = "method.losses.kd.loss_weight"
    rows = mmcil.run_sweep(["mib/shapes"], tmp_path, options=QUICK, tune={key: [1, 30]})
    record = json.loads((tmp_path / "tuning.json").read_text())["rows"]["mib/shapes"]
    assert record["chosen"] == tuning.choose(record["fine_tuning"], dict(record["new"]))
    trials = [results(folder)["protocol"] for folder in (tmp_path / "tuning").iterdir()]
    assert sorted(trial["method"] for trial in trials) == ["ft", "mib", "mib"]
    assert {trial["scored_on"] for trial in trials} == {"held-out training images"}
    final = mmcil.load_config(tmp_path / "mib_shapes/run_config.py")
    assert final.method.losses.kd.loss_weight == record["chosen"]
    assert (
        rows["mib/shapes"][0]["steps"][1]["train_images"]
        == results(quick_run)["steps"][1]["train_images"]
    )


def test_the_largest_weight_that_still_learns_is_chosen():
    assert tuning.choose(50, {1: 49, 10: 41, 100: 39}) == 10
    assert tuning.choose(50, {1: 20, 10: 30, 100: 5}) == 10


def test_seeds_are_averaged_with_their_spread():
    runs = expand(["mib/shapes"], {"seed": [0, 1], "scenario.task": ["4-2", "4-1"]}, {}, None)
    assert sorted({run.row for run in runs}) == ["mib/shapes task=4-1", "mib/shapes task=4-2"]
    protocol = dict(background_in_means=False, scored_on="validation images", smoke=False)
    made = [
        dict(protocol=protocol, steps=[dict(metrics=dict(old=s, new=None, all=s), per_class={})])
        for s in (10, 20, 30)
    ]
    assert "| row | 20.0 ± 10.0 |   - | 20.0 ± 10.0 |    3 |" in as_text(runs_table({"row": made}))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (dict(grid={}), "grid is empty"),
        (dict(grid={"seed": []}), "empty value"),
        (dict(grid={"seed": [1, 1]}), "repeats a value"),
        (dict(grid={"sead": [1, 2]}), "grid key sead"),
        (
            dict(grid={"optim_wrapper.optimizer.lrr": [1, 2]}),
            "grid key optim_wrapper.optimizer.lrr",
        ),
        (dict(grid={"scenario.seting": ["disjoint"]}), "scenario.seting"),
        (dict(grid={"scenario.task": ["4-2", "4-3"]}), "task=4-3: scenario.task"),
        (dict(grid={"seed": range(1000), "scenario.holdout": range(1000)}), "more than 10000 runs"),
        (dict(tune={"method.losses.kd.loss_weight": ["a"]}), "--tune takes"),
        (dict(slurm={"partitoin": "x"}), "partitoin"),
    ],
)
def test_bad_sweeps_stop_before_training(keys, message, commands, tmp_path):
    with pytest.raises(InputError, match=message):
        mmcil.run_sweep(["mib/shapes"], tmp_path, options=QUICK, **keys)
    assert not commands


def test_local_jobs_get_their_own_gpus(monkeypatch):
    monkeypatch.setattr(executors.torch.cuda, "device_count", lambda: 5)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,1,2,3,4")
    executor = executors.LocalExecutor(gpus_per_run=2, jobs=None)
    assert [executor._free.get()["CUDA_VISIBLE_DEVICES"] for _ in range(executor.slots)] == [
        "7,1",
        "2,3",
    ]


def test_slurms_warning_lets_the_command_save_before_it_is_requeued(tmp_path):
    script = (
        "import signal, sys, time\n"
        "signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), sys.exit('saved')))\n"
        "print('ready', flush=True); time.sleep(60)"
    )
    job = SimpleNamespace(folder=tmp_path, command=lambda _: [sys.executable, "-c", script])
    command = executors.Command(job, 1, {})
    threading.Thread(target=command, daemon=True).start()
    while not (command.log.exists() and "ready" in command.log.read_text()):
        time.sleep(0.05)
    again = pickle.loads(pickle.dumps(command.checkpoint().function))
    assert "saved" in command.log.read_text()
    assert again.arguments == command.arguments
