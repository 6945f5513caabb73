import json

import pytest
from PIL import Image
from support import QUICK, ROOT, as_arguments, compose, on_tiny_model, results, run_python

import mmcil
from mmcil.cli import main
from mmcil.cli.options import parse_value


def test_help_imports_no_torch():
    done = run_python("-X", "importtime", "-m", "mmcil", "train", "--help")
    assert "--cfg-options" in done.stdout
    assert "mmcil.cli" in done.stderr
    assert "torch" not in done.stderr


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("disjoint", "disjoint"),
        ("15-5", "15-5"),
        ("1e-3", 0.001),
        ("None", None),
        ("true", True),
        ("0,1,2", [0, 1, 2]),
        ("[[cat,dog],[3]]", [["cat", "dog"], [3]]),
        ("[['tv monitor']]", [["tv monitor"]]),
    ],
)
def test_option_values(text, value):
    assert parse_value(text) == value


def test_a_dry_run_lists_the_steps_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lower_rate = ["--cfg-options", "optim_wrapper.optimizer.lr=1"]
    assert main(["train", "mib/shapes", "--dry-run", *as_arguments(QUICK), *lower_rate]) == 0
    printed = capsys.readouterr().out
    assert "training images, 2 new classes: star, diamond" in printed
    assert "applies to step 0 only" in printed
    assert not list(tmp_path.iterdir())


def test_bad_input_gives_one_line_and_no_traceback(tmp_path):
    done = run_python(
        ROOT / "tools/train.py", "mib/voc_15-5", "--data-root", "nowhere", cwd=tmp_path
    )
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The data folder nowhere does not exist. Give it with")
    assert done.stderr.count("\n") == 1


def test_an_unknown_config_offers_shipped_names(capsys):
    assert main(["train", "mib/voc_155"]) == 1
    assert "mib/voc_15-5" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["mib", "rw"])
def test_the_benchmark_ends_with_one_json_line(method, tmp_path, capsys):
    config = str(compose(tmp_path, method))
    assert main(["benchmark", config, "--batch", "2", *as_arguments(QUICK)]) == 0
    *_, described, last = capsys.readouterr().out.splitlines()
    assert described.startswith("Step 1: 7 classes, batch 2")
    assert list(json.loads(last)) == ["seconds_per_iteration", "peak_memory_mb"]
    assert min(json.loads(last).values()) > 0


def test_the_benchmark_needs_no_data(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert mmcil.benchmark(on_tiny_model("mib/ade_100-50"), batch=40)["seconds_per_iteration"] > 0
    assert "images are generated.\nStep 1: 151 classes, batch 40" in capsys.readouterr().out


def test_in_the_demo_mib_remembers_and_fine_tuning_forgets(tmp_path):
    done = run_python(ROOT / "tools/demo.py", "--work-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    (first, mib), (_, tuned) = (
        [s["metrics"] for s in results(tmp_path / m)["steps"]] for m in ("mib", "ft")
    )
    assert mib["old"] >= 0.8 * first["old"] > 50
    assert mib["all"] >= tuned["all"] + 20
    assert f"{mib['all']:.1f}" in done.stdout.split("Four shapes")[1]
    assert Image.open(tmp_path / "demo.png").width == 4 * 192
