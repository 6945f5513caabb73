"""What the last release wrote still opens, and what its manual told users to do still runs."""

import io
import json
import os
import re
import subprocess
import tarfile

import pytest
from support import QUICK, ROOT, assert_identical, follow, results, run_python, weights, write_pair

import mmcil

pytestmark = pytest.mark.slow
RELEASE = "9675eb2"
WRITE = """
import os, signal, mmcil, mmcil.seg
from mmcil.engine.hooks import LossRecordHook
from mmcil.errors import Interrupted
assert mmcil.__file__.startswith(os.environ["PYTHONPATH"])
mmcil.train("mib/shapes", "finished", options={options})
mmcil.export("finished", "export")
def stop(self, runner, *args, **kwargs):
    if runner.iter == 2 and runner.work_dir.endswith("step_1"):
        os.kill(os.getpid(), signal.SIGUSR1)
LossRecordHook.before_train_iter, record = (
    lambda *args, **kwargs: (record(*args, **kwargs), stop(*args, **kwargs)),
    LossRecordHook.before_train_iter,
)
try:
    mmcil.train("mib/shapes", "stopped", options={options})
except Interrupted:
    pass
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_its_runs_and_exports_resume_score_predict_and_extend(release, tmp_path):
    done = run_python(
        "-c", WRITE.format(options=QUICK), env={**os.environ, "PYTHONPATH": str(release)}
    )
    assert done.returncode == 0, done.stderr
    recorded = results("finished")["steps"]
    assert mmcil.train("mib/shapes", "finished", options=QUICK, resume=True)["steps"] == recorded
    assert (tmp_path / "stopped/step_1/interrupted.pth").exists()
    mmcil.train("mib/shapes", "stopped", options=QUICK, resume=True)
    assert_identical(weights("stopped"), weights("finished"))
    (scored,) = mmcil.evaluate("finished/run_config.py", "finished/step_1/final.pth")["steps"]
    assert scored["per_class"] == recorded[1]["per_class"]

    folder = tmp_path / "folder"
    for number in range(4):
        write_pair(
            folder / f"images/{number}.png", folder / f"masks/{number}.png", [0] * number + [1, 0]
        )
    (folder / "classes.txt").write_text("background\nstripe\n")
    masks = [
        mmcil.predict(x, folder / "images", f"of_{x}") / "masks/0.png"
        for x in ("finished", "export")
    ]
    assert masks[0].read_bytes() == masks[1].read_bytes()
    mmcil.extend(
        "export/config.py", "export/model.pth", folder, "extended", options={"smoke": True}
    )
    assert json.loads((tmp_path / "extended/extension.json").read_text())["per_class"].keys() == {
        "stripe"
    }
    assert len(weights("extended")["decode_head.conv_seg.bias"]) == 8


@pytest.mark.parametrize("kind", ["segmentor", "detector"])
def test_its_tutorials_run(release, kind):
    assert follow(release / f"docs/tutorial_{kind}.md")["new"] > 5


def test_its_new_method_runs(release, tmp_path):
    module, config, *_ = re.findall(
        r"```python\n(.*?)```", (release / "docs/new_method.md").read_text(), re.S
    )
    (tmp_path / "confident_kd.py").write_text(module)
    (tmp_path / "mine.py").write_text(config)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    done = run_python("-m", "mmcil", "train", "mine.py", "--work-dir=run")
    assert done.returncode == 0, done.stderr
    assert results("run")["steps"][1]["metrics"]["old"] > 50
