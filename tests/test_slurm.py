"""A real one-node Slurm on the loopback address, with its own keys, sockets and state."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import QUICK, ROOT, as_arguments, assert_identical, free_port, results, weights

import mmcil
from mmcil.sweep import executors

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=localhost Default=YES State=UP
"""


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def slurm():
    path = f"{os.environ['PATH']}:/usr/sbin"
    if os.geteuid() or not all(
        shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "srun")
    ):
        pytest.skip("needs Slurm, munge and root")
    with ExitStack() as stack:
        # A short path, since socket names are limited in length.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        environment = dict(PATH=path, SLURM_CONF=str(folder / "slurm.conf"))
        for name, value in {**environment, "PYTHON": sys.executable}.items():
            patch.setenv(name, value)

        def start(*command):
            daemon = subprocess.Popen(command)
            stack.callback(daemon.wait, 30)
            stack.callback(daemon.terminate)

        ports = dict(controller_port=free_port(), node_port=free_port())
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, **ports))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munge")
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        stack.callback(output, "scancel", "--partition=test")
        wait_until(lambda: output("sinfo", "-h", "-o", "%t") == "idle", "the node")
        yield


def two_tasks(script, *arguments):
    sizes = dict(GPUS="2", CPUS_PER_TASK="1", PORT=str(free_port()))
    command = [ROOT / "tools" / script, "test", "mmcil", *arguments]
    return subprocess.Popen(command, env={**os.environ, **sizes})


def test_two_tasks_train_survive_a_warning_signal_and_test(slurm, tmp_path):
    options = as_arguments(
        {**QUICK, "train_cfg.max_epochs": 12, "later_steps.train_cfg.max_epochs": 1}
    )
    train = ["slurm_train.sh", "mib/shapes", "--work-dir", tmp_path, "--resume", *options]
    with two_tasks(*train) as job:
        wait_until(lambda: any(tmp_path.glob("step_0/epoch_*.pth")), "training", 120)
        output("scancel", "--signal=USR1", output("squeue", "-h", "-o", "%i"))
    assert job.returncode == 143
    assert (tmp_path / "step_0/interrupted.pth").exists()
    assert two_tasks(*train).wait(300) == 0
    assert results(tmp_path)["protocol"]["processes"] == 2
    test = ["mib/shapes", tmp_path / "step_1/final.pth", "--out", tmp_path / "test.json", *options]
    assert two_tasks("slurm_test.sh", *test).wait(300) == 0
    (entry,) = json.loads((tmp_path / "test.json").read_text())["steps"]
    assert entry["per_class"] == results(tmp_path)["steps"][1]["per_class"]


@pytest.mark.slow
def test_a_sweep_submits_its_base_step_first(slurm, quick_run, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "POLL_SECONDS", 0.5)
    mmcil.run_sweep(
        ["mib/shapes"], tmp_path, options=QUICK, slurm={"partition": "test"}, gpus_per_run=0
    )
    assert len(list(tmp_path.glob("**/slurm/*_submission.sh"))) == 2
    assert_identical(weights(tmp_path / "mib_shapes"), weights(quick_run))


@pytest.mark.slow
def test_a_sweeps_job_saves_and_is_requeued_on_the_warning_signal(slurm, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "POLL_SECONDS", 0.5)
    options = {**QUICK, "train_cfg.max_epochs": 25, "later_steps.train_cfg.max_epochs": 1}
    submit = dict(options=options, slurm={"partition": "test"}, gpus_per_run=0)
    with ThreadPoolExecutor(1) as background:
        sweep = background.submit(mmcil.run_sweep, ["mib/shapes"], tmp_path / "sweep", **submit)
        wait_until(lambda: any(tmp_path.glob("**/epoch_*.pth")), "training", 120)
        job = output("squeue", "-h", "-o", "%i")
        output("scancel", "--signal=USR2", job)
        wait_until(lambda: output("squeue", "-h", "-o", "%t") == "PD", "the requeue")
        assert any(tmp_path.glob("**/interrupted.pth"))
        sweep.result(timeout=400)
    mmcil.train("mib/shapes", tmp_path / "calm", options=options)
    assert_identical(weights(tmp_path / "sweep/mib_shapes"), weights(tmp_path / "calm"))


@pytest.mark.slow
def test_two_tasks_score_within_five_points_of_one_process(slurm, tmp_path):
    assert two_tasks("slurm_train.sh", "mib/shapes", "--work-dir", tmp_path / "two").wait(600) == 0
    alone = mmcil.train("mib/shapes", tmp_path / "one")
    for one, two in zip(alone["steps"], results(tmp_path / "two")["steps"], strict=True):
        assert two["metrics"]["all"] == pytest.approx(one["metrics"]["all"], abs=5)
