import csv
import json
import shutil
import subprocess
from itertools import chain

import pytest
from support import QUICK, results, run_python, write_voc
from written_runs import write_run

import mmcil
from mmcil.cli import main
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.run.plan import make_plan
from mmcil.errors import InputError
from mmcil.report.aggregate import Row
from mmcil.report.evidence import pixel_flows
from mmcil.report.runs import read_run

FIRST = [
    dict(background=90, a=60, b=40),
    dict(background=80, a=70, b=30, c=20),
    dict(background=70, a=50, b=30, c=10, d=30),
]
SECOND = [
    dict(background=90, a=80, b=60),
    dict(background=80, a=60, b=60, c=60),
    dict(background=70, a=20, b=20, c=70, d=90),
]
AWKWARD = "=1+1 <script>alert(1)</script> 5% a_b|c $x^2$ & {\\} [1]"


def rows_of(folder, out):
    with open(mmcil.make_report(folder, out / "table.csv"), newline="") as file:
        return list(csv.DictReader(file))


def test_every_aggregate_by_hand(tmp_path):
    write_run(tmp_path / "runs/0", FIRST, shots=1, fold=0, trial=0)
    write_run(tmp_path / "runs/1", SECOND, shots=1, fold=0, trial=1, seed=5)
    (row,) = rows_of(tmp_path / "runs", tmp_path)
    expected = {
        "runs": 2,
        "old": 30,  # 40 and 20
        "old_sd": 200**0.5,
        "new": 50,  # 20 and 80
        "all": 40,
        "hm": 37.5,  # Of 30 and 50; the runs' own would average 29.3.
        "all_with_background": (38 + 54) / 2,
        "forgetting": (40 / 3 + 100 / 3) / 2,  # a, b and c lose 20, 10, 10 and 60, 40, 0.
        "forgetting/a": 40,
        "forgetting/c": 5,
        "mean_over_steps/old": (45 + 40) / 2,
        "mean_over_steps/new": (20 + 70) / 2,
        "mean_over_steps/all": (35 + 55) / 2,
        "mean_over_steps/hm": 2 * 42.5 * 45 / 87.5,
        "classes/1-2": 30,
        "classes/3": 40,
        "classes/4": 60,
        "class/d": 60,
    }
    assert {key: float(row[key]) for key in expected} == pytest.approx(expected)
    assert "forgetting/d" not in row
    text = mmcil.make_report(tmp_path / "runs")
    assert "30.0 ± 14.1" in text and "without background" in text


def test_unlike_runs_are_kept_apart_and_the_difference_is_named(tmp_path):
    write_run(tmp_path / "a", FIRST, {"method.losses.kd.loss_weight": 10})
    write_run(tmp_path / "b", SECOND, {"method.losses.kd.loss_weight": 100})
    write_run(tmp_path / "c", FIRST, setting="disjoint")
    write_run(tmp_path / "d", FIRST, void="background")
    write_run(tmp_path / "e", FIRST, smoke=True)
    assert [row["runs"] for row in rows_of(tmp_path, tmp_path)] == ["1"] * 5
    text = mmcil.make_report(tmp_path)
    for words in ("mib (kd.loss_weight=100)", "2-1 disjoint", "void=background", "(smoke run)"):
        assert words in text


def test_unfinished_and_damaged_runs_are_named_beside_the_others(tmp_path, capsys):
    whole = write_run(tmp_path / "runs/whole", FIRST)
    write_run(tmp_path / "runs/half", FIRST[:2], planned=3, classes=whole["protocol"]["classes"])
    contents = dict(
        cut='{"format": 1, "st', newer='{"format": 2}', odd='{"format": 1, "steps": [3]}'
    )
    for name, content in contents.items():
        write_run(tmp_path / "runs" / name, FIRST)
        (tmp_path / "runs" / name / "results.json").write_text(content)
    write_run(tmp_path / "runs/waiting", FIRST)
    (tmp_path / "runs/waiting/results.json").unlink()
    assert main(["report", str(tmp_path / "runs")]) == 0
    text = capsys.readouterr().out
    assert "mib (unfinished, 2 of 3 steps)" in text and "| 40.0 |" in text
    for words in (
        "cut/results.json is damaged",
        "has format 2",
        "odd/results.json is damaged",
        "waiting is unfinished",
    ):
        assert words in text
    with pytest.raises(InputError, match="holds no run"):
        mmcil.make_report(tmp_path / "nothing")


@pytest.fixture
def awkward(tmp_path):
    steps = [{AWKWARD if name == "a" else name: x for name, x in step.items()} for step in FIRST]
    write_run(tmp_path / "runs/a", steps, method=AWKWARD)
    write_run(tmp_path / "runs/b", steps, method="[b]", setting="disjoint")
    write_run(tmp_path / "runs/c", steps, method="*c", setting="disjoint")
    return tmp_path / "runs"


def test_names_stay_text(awkward, tmp_path):
    assert rows_of(awkward, tmp_path)[0]["method"] == f"'{AWKWARD}"
    for suffix in ("html", "md"):
        mmcil.make_report(awkward, tmp_path / f"r.{suffix}", per_class=True)
        assert "<script>alert" not in (tmp_path / f"r.{suffix}").read_text()
    table = (tmp_path / "r.md").read_text().split("\n\n")[1].splitlines()
    assert len({line.replace("\\|", "").count("|") for line in table}) == 1
    for suffix, start in (("pdf", b"%PDF"), ("png", b"\x89PNG")):
        mmcil.make_report(awkward, tmp_path / f"r.{suffix}")
        assert (tmp_path / f"r.{suffix}").read_bytes().startswith(start)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(awkward, tmp_path):
    mmcil.make_report(awkward, tmp_path / "table.tex", per_class=True)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout.decode()[-2000:]


def test_published_figures_appear_only_for_the_published_protocol_and_data(tmp_path):
    cfg = mmcil.load_config(
        "mib/voc_15-5", {"train_dataloader.batch_size": 2}, data_root=write_voc(tmp_path / "voc")
    )
    protocol = make_plan(Resolver(cfg, tmp_path)).protocol
    steps = [
        dict.fromkeys(protocol["classes"][0], 50),
        dict.fromkeys(chain(*protocol["classes"]), 40),
    ]

    def report(name, **changes):
        write_run(tmp_path / name, steps, **{**protocol, "published_data": True, **changes})
        return {row["method"]: row["all"] for row in rows_of(tmp_path / name, tmp_path)}

    assert report("same")["MiB, published in Table 3.1"] == "69.0"
    assert report("disjoint", setting="disjoint")["MiB, published in Table 3.1"] == "64.7"
    assert "RECALL, quoted in Table 5.4" in report(
        "tags", labels="tags", annotations="drawn from masks", old_tags=False
    )
    for key, value in dict(
        published_data=False, smoke=True, backbone="ResNet 18", void="ignore"
    ).items():
        assert list(report(key, **{key: value})) == ["mib"]


def test_a_real_run(quick_run, tmp_path):
    last, (row,) = results(quick_run)["steps"][-1], rows_of(quick_run, tmp_path)
    assert {key: float(row[key]) for key in last["metrics"]} == last["metrics"]
    assert {name: float(row[f"class/{name}"]) for name in last["per_class"]} == last["per_class"]
    assert "The worst regressions" in (quick_run / "report.html").read_text()
    circle = json.loads((quick_run / "step_1/step.json").read_text())["confusion"][1]
    went = [circle[1], circle[0], sum(circle[5:]), sum(circle[2:5])]
    flows = pixel_flows(Row([read_run(quick_run / "results.json")]))
    assert flows["circle"] == pytest.approx([100 * pixels / sum(circle) for pixels in went])
    assert "star" not in flows


def test_a_report_does_not_import_torch(quick_run, tmp_path):
    code = "import sys, mmcil; mmcil.make_report(*sys.argv[1:]); assert 'torch' not in sys.modules"
    done = run_python("-c", code, quick_run, tmp_path / "r.html")
    assert done.returncode == 0, done.stderr


def test_tensorboard_gets_one_curve_across_steps(quick_run, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    options = {**QUICK, "vis_backends": [dict(type="TensorboardVisBackend")]}
    for _ in range(2):
        run = mmcil.train("mib/shapes", tmp_path, options=options, base=quick_run, resume=True)
    curve = events.EventAccumulator(str(tmp_path / "across_steps")).Reload().Scalars("steps/all")
    assert [(p.step, pytest.approx(p.value)) for p in curve] == [
        (e["step"], e["metrics"]["all"]) for e in run["steps"]
    ]
