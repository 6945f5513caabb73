"""mmcil replaces or deletes only a file that it wrote and that is unchanged since."""

import json
import re
import shutil

import folders
import pytest
import torch
from folders import put
from support import QUICK

import mmcil
from mmcil.errors import InputError
from mmcil.output import RECORD, Output, write_run_file


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def refused(folder, message, command, *arguments, **options):
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        command(*arguments, **options)
    assert contents(folder) == before


def test_only_unchanged_files_of_one_origin_are_replaced(tmp_path):
    Output(tmp_path, "one").write("sub/a", b"first")
    Output(tmp_path, "one").write("sub/a", b"second")
    refused(tmp_path, "another model or command", Output(tmp_path, "two").write, "sub/a", b"x")
    put(tmp_path / "sub/a", "edited")
    put(tmp_path / "b", "theirs")
    output = Output(tmp_path, "one")
    refused(tmp_path, "has changed", output.write, "sub/a", b"x")
    refused(tmp_path, "no record", output.replace, {"c": b"x", "b": b"x"}, ())
    refused(tmp_path, "no record", output.remove, ["b"])
    refused(tmp_path, "not a folder", output.write, "b/c", b"x")
    output.write("sub/stale", b"x")
    output.clear()
    assert contents(tmp_path).keys() == {RECORD, "sub/a", "b"}


def test_nothing_is_written_or_deleted_through_a_link(tmp_path):
    Output(out := tmp_path / "out", "one").write("sub/a", b"x")
    (out / "sub").rename(tmp_path / "elsewhere")
    (out / "sub").symlink_to(tmp_path / "elsewhere")
    (out / "file").symlink_to(tmp_path / "elsewhere/a")
    for name in ("sub/a", "sub/new", "file"):
        refused(tmp_path, "is a link", Output(out, "one").write, name, b"x")
    entry = json.loads((out / RECORD).read_text())
    put(out / RECORD, dict(entry, name="../elsewhere/a"))
    Output(out, "one").clear()
    assert (tmp_path / "elsewhere/a").exists()
    (out / RECORD).unlink()
    (out / RECORD).symlink_to(tmp_path / "elsewhere/a")
    refused(tmp_path, "is a link", Output(out, "one").write, "new", b"x")


def test_an_edited_file_of_a_run_is_kept(tmp_path):
    write_run_file(path := tmp_path / "config.py", b"first")
    put(path, "edited")
    write_run_file(path, b"second")
    assert (path.read_text(), (tmp_path / "config_edited.py").read_text()) == ("second", "edited")


def test_predict_keeps_corrections_and_leaves_nothing_stale(quick_run, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    folders.write_images(photos)
    mmcil.predict(quick_run, photos, out)
    mmcil.predict(quick_run / "step_0", photos / "a.jpg", out, overlays=False)
    assert contents(out).keys() == {RECORD, "predicted.json", "classes.txt", "masks/a.png"}
    put(out / "masks/a.png", folders.mask())
    refused(tmp_path, "a.png has changed", mmcil.predict, quick_run, photos, out)
    refused(tmp_path, "into the images", mmcil.predict, quick_run, photos, photos / "out")


@pytest.mark.parametrize("name", ["config.py", "model.onnx", "model.pth"])
def test_export_replaces_only_its_own_runs_export(name, quick_run, tmp_path):
    out = mmcil.export(quick_run / "step_0", tmp_path / "out")
    mmcil.export(quick_run, out)
    assert torch.load(out / "model.pth")["meta"]["dataset_meta"]["classes"][-1] == "diamond"
    other = shutil.copytree(quick_run / "step_0", tmp_path / "other/step_0")
    refused(tmp_path, "another model", mmcil.export, other, out)
    put(out / name, "mine")
    refused(tmp_path, name, mmcil.export, quick_run / "step_0", out)


def test_train_leaves_the_users_files_alone(quick_run, tmp_path):
    for split in ("train", "val"):
        folders.write_masks((data := tmp_path / "data") / split)
    options = {"scenario.steps": [["box"], ["disc"]], "train_dataloader.batch_size": 2}
    for work_dir in (data, data / "run"):
        given = dict(data_root=data, options=options, smoke=True)
        refused(tmp_path, "into the data folder", mmcil.train, "mib/folder", work_dir, **given)
    run = dict(options=QUICK, base=quick_run, last_step=0)
    for name in ("results.json", "run.json", "run_config.py", "step_0/config.py"):
        put((work_dir := tmp_path / name[:5]) / name, "{}")
        with pytest.raises(InputError, match=r"no record|has format"):
            mmcil.train("mib/shapes", work_dir, **run)
        assert (work_dir / name).read_text() == "{}"
    theirs = ["report.html", "across_steps/notes.txt"]
    for name in theirs:
        put(tmp_path / "run" / name, "mine")
    mmcil.train("mib/shapes", tmp_path / "run", **run)
    assert all((tmp_path / "run" / name).read_text() == "mine" for name in theirs)
    assert (tmp_path / "run/report_2.html").exists()


def test_single_files_are_not_written_over(quick_run, tmp_path):
    folders.write_masks(tmp_path / "data")
    checkpoint = quick_run / "step_1/final.pth"
    commands = {
        "a.png": lambda out: mmcil.check(tmp_path / "data", sheet=out),
        "a.csv": lambda out: mmcil.make_report(quick_run, out),
        "a.html": lambda out: mmcil.make_report(quick_run, out),
        "a.json": lambda out: mmcil.evaluate("mib/shapes", checkpoint, options=QUICK, out=out),
    }
    for name, command in commands.items():
        command(tmp_path / name)
        put(tmp_path / name, "mine")
        refused(tmp_path, "has changed", command, tmp_path / name)


def test_a_page_holds_no_trace_of_the_images(quick_run, tmp_path):
    names = json.loads((quick_run / "step_1/previews.json").read_text())["images"]

    def traces(text):
        return bool(re.search("image/(jpeg|png)", text)), any(name in text for name in names)

    mmcil.make_report(quick_run, page := tmp_path / "my page.html")
    assert traces(page.read_text()) == traces((quick_run / "report.html").read_text()) == (0, 0)
    assert any((tmp_path / "my page_pictures").glob("*.jpeg"))
    mmcil.make_report(quick_run, page, single_file=True)
    assert traces(page.read_text()) == (1, 1)
    assert not any((tmp_path / "my page_pictures").glob("[!.]*"))
