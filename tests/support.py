"""Generated data sets, small configs and probes that several tests use."""

import json
import re
import runpy
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.registry import DATASETS, HOOKS
from PIL import Image

from mmcil.cli import main
from mmcil.engine.config.loading import LOADERS, read_config
from mmcil.engine.config.resolve import Resolver

ROOT = Path(__file__).resolve().parents[1]
CONFIGS = ROOT / "configs"
SHARED = ROOT.parent / "shared"
VOC_SAMPLE = SHARED / "data/VOCdevkit/VOC2012"

QUICK = {
    "train_dataloader.dataset.indices": 32,
    "train_dataloader.batch_size": 4,
    "val_dataloader.dataset.indices": 9,
    "val_dataloader.batch_size": 2,
    "train_cfg.max_epochs": 2,
    # Without this, so short a run predicts only background, and equal scores would prove nothing.
    "model.decode_head.loss_decode": dict(class_weight=[0.2, 1, 1, 1, 1, 1, 1]),
}

QUICK_DETECTION = {
    "train_dataloader.dataset.indices": 32,
    "train_dataloader.batch_size": 4,
    "val_dataloader.dataset.indices": 9,
    "train_cfg.max_epochs": 1,
}

METHOD_FILES = {
    path.stem: runpy.run_path(str(path))["method"]
    for path in sorted((CONFIGS / "_base_/methods").glob("*.py"))
}
METHODS = [name for name, method in METHOD_FILES.items() if "name" in method]


def as_arguments(options):
    return ["--cfg-options", *(f"{key}={value!r}" for key, value in options.items())]


def compose(folder, method="mib", scenario="shapes", model="tiny", extra=""):
    """Write a leaf config from shipped fragments, as a user would."""
    parts = [f"models/{model}", f"scenarios/{scenario}", f"methods/{method}", "seg_runtime"]
    bases = [str(CONFIGS / "_base_" / f"{part}.py") for part in parts]
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder) / f"{method}_{model}.py"
    path.write_text(f"_base_ = {bases!r}\n{extra}\n")
    return path


def _on_tiny_detector(cfg):
    with_masks = "mask_head" in cfg.model.roi_head
    cfg.model = Config.fromfile(CONFIGS / "_base_/models/mask_rcnn_tiny.py").model
    cfg.model.roi_head.mask_head = cfg.model.roi_head.mask_head if with_masks else None
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        next(t for t in loader.dataset.pipeline if t.type == "Resize").scale = (64, 64)
    return cfg


def on_tiny_model(name):
    """Return a shipped config with the tiny network and 32-pixel crops."""
    cfg = read_config(name)
    tiny = Config.fromfile(CONFIGS / "_base_/models/tiny.py").model
    if cfg.default_scope == "mmdet":
        return _on_tiny_detector(cfg)
    cfg.model = tiny
    later = cfg.get("later_steps", {})
    for loader in (
        cfg.train_dataloader,
        cfg.val_dataloader,
        *(later.get(key, {}) for key in LOADERS),
    ):
        for transform in loader.get("dataset", {}).get("pipeline", []):
            transform.update({key: 32 for key in ("size", "warp_to") if key in transform})
    cfg.train_dataloader.batch_size = 2
    cfg.train_cfg.max_epochs = 1
    return cfg


def write_pair(image_path, mask_path, values, size=(40, 32)):
    """Write noise, and a mask of vertical stripes with the given values."""
    stripes = np.array(values, np.uint8)[np.arange(size[0]) * len(values) // size[0]]
    noise = np.random.default_rng(values).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    for path, pixels in ((image_path, noise), (mask_path, np.tile(stripes, (size[1], 1)))):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)


def write_voc(root):
    """Each image shows background, void and three classes, so steps overlap."""
    (root / "ImageSets/Segmentation").mkdir(parents=True)
    for split, count in (("train", 40), ("val", 10)):
        names = [f"{split}_{number:02}" for number in range(count)]
        for number, name in enumerate(names):
            classes = [(number * 3 + offset) % 20 + 1 for offset in (0, 1, 7)]
            paths = root / f"JPEGImages/{name}.jpg", root / f"SegmentationClass/{name}.png"
            write_pair(paths[0], root / f"SegmentationObject/{name}.png", [0, 1, 255, 2, 3])
            write_pair(*paths, [0, classes[0], 255, *classes[1:]])
        (root / f"ImageSets/Segmentation/{split}.txt").write_text("\n".join(names) + "\n")
    return root


def write_ade(root):
    for split, count in (("training", 60), ("validation", 10)):
        for number in range(count):
            paths = (
                f"images/{split}/ADE_{number:03}.jpg",
                f"annotations/{split}/ADE_{number:03}.png",
            )
            classes = [(number * 7 + offset) % 150 + 1 for offset in (0, 1, 2)]
            write_pair(root / paths[0], root / paths[1], [0, *classes])
    return root


def write_cityscapes(root):
    for split, count in (("train", 12), ("val", 4)):
        for number in range(count):
            image = root / f"leftImg8bit/{split}/town/town_{number}_leftImg8bit.png"
            mask = root / f"gtFine/{split}/town/town_{number}_gtFine_labelTrainIds.png"
            write_pair(image, mask, [0, 255, number + 1, 13 + number % 6])
            write_pair(image, mask.with_name(f"town_{number}_gtFine_labelIds.png"), [33])
    return root


def write_voc07(root):
    """Each image shows two objects, and a difficult one."""
    from mmdet.datasets import VOCDataset

    for folder in ("ImageSets/Main", "Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
    for split, count in (("trainval", 40), ("test", 10)):
        names = [f"{split}_{number:02}" for number in range(count)]
        for number, name in enumerate(names):
            Image.new("RGB", (40, 32), (number * 6, 0, 0)).save(root / f"JPEGImages/{name}.jpg")
            objects = [
                f"<object><name>{VOCDataset.METAINFO['classes'][(number * 3 + offset) % 20]}</name>"
                f"<difficult>{int(offset == 2)}</difficult><bndbox><xmin>{offset + 1}</xmin>"
                "<ymin>3</ymin><xmax>30</xmax><ymax>28</ymax></bndbox></object>"
                for offset in (0, 7, 2)
            ]
            size = "<size><width>40</width><height>32</height></size>"
            content = f"<annotation>{size}{''.join(objects)}</annotation>"
            (root / f"Annotations/{name}.xml").write_text(content)
        (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(names) + "\n")
    return root


COCO_COUNTS = {"train2017": 91, "val2017": 8}


def write_coco(root):
    """Each image shows a triangle and a crowd. The categories are listed backwards."""
    from mmdet.datasets import CocoDataset

    categories = [dict(id=2 * i, name=n) for i, n in enumerate(CocoDataset.METAINFO["classes"])]
    triangle, crowd = [[4, 4, 24, 4, 4, 24]], dict(size=[32, 40], counts=[960, 320])
    (root / "annotations").mkdir(parents=True)
    for split, count in COCO_COUNTS.items():
        (root / split).mkdir()
        images = [dict(id=n, file_name=f"{n}.jpg", width=40, height=32) for n in range(count)]
        objects = []
        for n in range(count):
            Image.new("RGB", (40, 32), (n, 0, 0)).save(root / split / f"{n}.jpg")
            own = dict(image_id=n, category_id=n * 11 % 80 * 2)
            objects.append(dict(own, id=2 * n, bbox=[4, 4, 20, 20], segmentation=triangle))
            objects.append(
                dict(own, id=2 * n + 1, bbox=[30, 0, 10, 32], segmentation=crowd, iscrowd=1)
            )
        content = dict(images=images, annotations=objects, categories=categories[::-1])
        (root / f"annotations/instances_{split}.json").write_text(json.dumps(content))
    return root


def write_coco_stuff(root):
    """Each map shows one thing, one kind of stuff and void, by their raw ids."""
    things = [v for v in range(90) if v not in (11, 25, 28, 29, 44, 65, 67, 68, 70, 82)]
    for split, count in COCO_COUNTS.items():
        for n in range(count):
            paths = root / f"images/{split}/{n}.jpg", root / f"annotations/{split}/{n}.png"
            write_pair(*paths, [things[n * 11 % 80], 255, 91 + n])
    return root


def step_data(cfg, step, loader="train_dataloader", stage=-1):
    """Build the data set that a step's config names."""
    settings = Resolver(cfg, Path("unused")).stages(step)[stage].settings
    return DATASETS.build(settings[loader]["dataset"])


def logged(folder):
    """Return the first line of a stage's log of losses."""
    return json.loads(
        next(Path(folder).glob("*/vis_data/scalars.json")).read_text().splitlines()[0]
    )


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def weights(folder, step=1):
    return torch.load(Path(folder) / f"step_{step}/final.pth", weights_only=True)["state_dict"]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def torchrun(*arguments, processes=2, **options):
    """Run processes that meet on the loopback address."""
    place = ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    launch = ["-m", "mmcil.launch", f"--nproc_per_node={processes}"]
    return run_python(*launch, *place, *arguments, **options)


def is_locked(folder):
    """Ask from another process, since a process may always take its own lock."""
    take = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    return bool(run_python("-c", take, folder / ".lock").returncode)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Crash(Exception):
    pass


@HOOKS.register_module(force=True)
class Probe(Hook):
    """Calls the functions that a test has put in ``Probe.calls``, by hook point."""

    priority = "LOWEST"
    calls = {}  # noqa: RUF012

    def _call(self, point, runner, **details):
        if point in self.calls:
            self.calls[point](runner, **details)

    def before_train(self, runner):
        self._call("before_train", runner)

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self._call("before_train_iter", runner, batch=data_batch)

    def after_train(self, runner):
        self._call("after_train", runner)

    def after_test_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self._call("after_test_iter", runner, outputs=outputs)


PROBED = {**QUICK, "custom_hooks": [dict(type="Probe")]}


def step_of(runner):
    return next(hook.step for hook in runner.hooks if hasattr(hook, "step"))


def crash_at(step, iteration):
    def crash(runner, batch):
        if (step_of(runner), runner.iter) == (step, iteration):
            raise Crash

    return {"before_train_iter": crash}


def follow(page):
    """Run a tutorial's commands and programs in order, and return its verdict."""
    for language, code in re.findall(
        r"```(bash|python)\n(.*?)```", (ROOT / page).read_text(), re.S
    ):
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "mmcil" and main(arguments) == 0, line
    return json.loads(Path("extended/extension.json").read_text())
