"""Runs ``mmcil extend`` with no tuning option, and compares the result with joint training.

python benchmarks/extend.py DATA WORK_DIR [--held-out] [--cases 'resnet/*' ...]

DATA holds VOCdevkit/VOC2007 and VOC2012, facade_roboflow and protocols/voc07_unlabelled.txt.
Everything resumes, and several jobs may share WORK_DIR once its models are trained. With
--held-out, a third of the training images replaces the validation images, for tuning.
"""

import argparse
import json
import time
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from statistics import fmean

from extend_data import Source, link_images, voc_sample
from extend_models import NEW, OLD, VOC, train_first_step, train_stock
from extend_scoring import detector_scores, segmentor_scores
from prettytable import PrettyTable

import mmcil
from mmcil.errors import Rejected
from mmcil.files import write_json

ADDED = {"sheep": ["sheep"], "sofa": ["sofa"], "five": NEW}
IN_A_ROW = ["sheep", "sofa", "train", "tvmonitor", "pottedplant"]
FACADE_NEW = ["balcony-fence", "shop"]
WEAK_CLASS, MORE_MASKS, OLD_IMAGES = "chair", 30, 50
CASES = [
    *(
        f"{model}/{added}/{given}"
        for given in ("alone", "unlabelled", "old")
        for model in ("resnet", "mobilenet")
        for added in ADDED
    ),
    "resnet/in_a_row/unlabelled",
    "rcnn/five/alone",
    "rcnn/five/unlabelled",
    "facade/two/alone",
    "resnet/more/alone",
    "resnet/sheep/3_masks",
    "resnet/sheep/lr_1",
    "closed_form/disjoint",
]


class Benchmark:
    def __init__(self, data, work_dir, held_out):
        self.data, self.work_dir = data.resolve(), work_dir.resolve()
        self.sample = voc_sample(self.data / "VOCdevkit", held_out, self.work_dir / "sample")
        self.folders = self.work_dir / "folders"

    @cached_property
    def masks(self):
        return Source(self.sample / "VOC2012", "masks")

    @cached_property
    def boxes(self):
        return Source(self.sample / "VOC2007", "boxes")

    @cached_property
    def facade(self):
        return Source(self.data / "facade_roboflow", "masks")

    def source(self, model):
        return getattr(self, {"rcnn": "boxes", "facade": "facade"}.get(model, "masks"))

    def remembered(self, name, compute):
        path = self.work_dir / f"{name}.json"
        if not path.exists():
            write_json(path, compute())
        return json.loads(path.read_text())

    def model(self, name, joint=False):
        folder = self.work_dir / "models" / (name + "_joint" * joint)
        if (folder / "model.pth").exists():
            return folder
        source, data = self.source(name), self.folders / folder.name
        if name == "facade":
            classes = [c for c in source.names[1:] if joint or c not in FACADE_NEW]
            train_stock(source.write(data, source.train, classes, 255), classes, 150, folder)
        elif name == "mobilenet":
            classes = ["background", *(VOC if joint else OLD)]
            images = source.showing(classes[1:])
            train_stock(source.write(data, images, classes), classes, len(images), folder)
        else:
            train_first_step(name, joint, self.sample, folder)
        return folder

    def scores(self, model, folder, without=()):
        source = self.source(model)
        samples = [sample for sample in source.val if sample not in without]
        score = detector_scores if model == "rcnn" else segmentor_scores
        name = folder.relative_to(self.work_dir).as_posix() + "_without_some" * bool(without)
        # What the facade export leaves unlabelled is no class of that model's.
        void = ["background"] * (model == "facade")
        return self.remembered(f"scores/{name}", lambda: score(folder, source, samples, void))

    def folder(self, model, name, classes, samples=None):
        source = self.source(model)
        listed = ["background"] * (source.need == "masks") + classes
        folder = self.folders / f"{source.need}_{name}"
        return source.write(folder, samples or source.showing(classes), listed)

    def arguments(self, model, given):
        if given == "old":
            samples = self.source(model).showing(OLD, OLD_IMAGES)
            return dict(old=self.folder(model, "old", OLD, samples))
        if given == "unlabelled" and model == "rcnn":
            photos = (self.sample / "VOC2012/JPEGImages").iterdir()
            paths = [path for path in photos if not path.name.startswith("2007_")]
            return dict(unlabelled=link_images(paths, self.folders / "voc12"))
        if given == "unlabelled":
            names = (self.data / "protocols/voc07_unlabelled.txt").read_text().split()
            paths = [self.sample / f"VOC2007/JPEGImages/{name}.jpg" for name in names]
            return dict(unlabelled=link_images(paths, self.folders / "voc07"))
        return dict(options={"optim_wrapper.optimizer.lr": 1}) if given == "lr_1" else {}

    def extend(self, name, start, folder, arguments):
        """Return the export's folder, which may be empty, and the verdict with the time taken."""
        work_dir = self.work_dir / "runs" / name

        def run():
            started, files = time.process_time(), (start / "config.py", start / "model.pth")
            try:
                mmcil.extend(*files, folder, work_dir, resume=True, **arguments)
            except Rejected as rejection:
                print(rejection)
            verdict = json.loads((work_dir / "extension.json").read_text())
            return dict(verdict, minutes=(time.process_time() - started) / 60)

        return work_dir / "export", self.remembered(f"verdicts/{name}", run)

    def closed_form(self):
        run, config = self.work_dir / "closed_form", "closed_form/voc_10-1"
        given = dict(data_root=self.sample / "VOC2012", options={"scenario.setting": "disjoint"})
        # Only the last step's score is wanted.
        brief = {**given["options"], "val_dataloader.dataset.indices": [*range(0, 200, 33)]}
        mmcil.train(config, run, data_root=given["data_root"], options=brief, resume=True)
        results = mmcil.evaluate(config, run / "step_10/final.pth", **given)
        return dict(all=results["steps"][0]["metrics"]["all"])

    def run(self, case):
        if case == "closed_form/disjoint":
            return self.remembered("scores/closed_form", self.closed_form)
        model, added, given = case.split("/")
        new = {**ADDED, "in_a_row": IN_A_ROW, "two": FACADE_NEW, "more": [WEAK_CLASS]}[added]
        steps, without = [(case, added, new)], []
        if added == "in_a_row":
            names = [f"{model}/{new[0]}/{given}", *(f"{case}/{name}" for name in new[1:])]
            steps = [(name, c, [c]) for name, c in zip(names, new, strict=True)]
        if added == "more":  # The model has seen every training image, so these are not scored.
            without = [x for x in self.masks.val if WEAK_CLASS in self.masks.shown(x)][:MORE_MASKS]
        latest, verdicts = self.model(model), []
        for name, label, classes in steps:
            few = self.masks.showing(classes, 3) if given == "3_masks" else []
            folder = self.folder(model, label + "_few" * bool(few), classes, without or few)
            latest, verdict = self.extend(name, latest, folder, self.arguments(model, given))
            verdicts.append(verdict)
            if not verdict["exported"]:
                return dict(rejected=verdict["reasons"])
        before = self.scores(model, self.model(model), without)
        after = self.scores(model, latest, without)
        aim = before if added == "more" else self.scores(model, self.model(model, joint=True))
        old = [name for name in before if name not in ("background", *new)]
        lost = {name for name in old if before[name] - after[name] > 5}
        named = {name for own in verdicts for name in own["lost"] + own["may_have_lost"]}
        unmeasured = {name for own in verdicts for name in own["not_measured"]}
        return dict(
            before=fmean(before[name] for name in old),
            after=fmean(after[name] for name in old),
            new=fmean(after[name] for name in new),
            aim=fmean(aim[name] for name in new),
            lost=sorted(lost),
            missed=sorted(lost - named - unmeasured),
            named=len(named),
            unmeasured=len(unmeasured),
            minutes=sum(own["minutes"] for own in verdicts),
        )


def table(results):
    """The aim is Joint's score, or for more masks of a known class its score before."""
    columns = "case, old before, old after, kept, new, aim, share, lost over 5, of them unnamed"
    drawn = PrettyTable([*columns.split(", "), "named", "unmeasured", "CPU minutes"], align="r")
    others = []
    for case, own in results.items():
        if "before" not in own:
            others.append(f"{case}: {own}")
            continue
        old = [f"{own['before']:.1f}", f"{own['after']:.1f}", f"{own['after'] / own['before']:.1%}"]
        new = [
            f"{own['new']:.1f}",
            f"{own['aim']:.1f}",
            f"{own['new'] / own['aim']:.0%}" if own["aim"] >= 1 else "-",
        ]
        verdict = [" ".join(own["lost"]), " ".join(own["missed"]), own["named"], own["unmeasured"]]
        drawn.add_row([case, *old, *new, *verdict, f"{own['minutes']:.1f}"])
    return "\n".join([drawn.get_string(), *others])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--cases", nargs="+", default=["*"], help=", ".join(CASES))
    given = parser.parse_args()
    benchmark = Benchmark(given.data, given.work_dir, given.held_out)
    chosen = [case for pattern in given.cases for case in CASES if fnmatch(case, pattern)]
    print(table({case: benchmark.run(case) for case in dict.fromkeys(chosen)}))


if __name__ == "__main__":
    main()
