"""Times the training loader against mmseg's stock VOC pipeline, and the mask index.

python benchmarks/data.py --data-root VOCdevkit/VOC2012 [--masks 10582 105820]
"""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import torch
from mmengine import Config
from mmengine.runner import Runner

import mmcil
from mmcil.engine.config.resolve import Resolver
from mmcil.seg.data.catalog import MaskCatalog

BATCHES = 20


def images_per_second(loader_config):
    loader = Runner.build_dataloader({**loader_config, "num_workers": 0}, seed=0)
    batches = iter(loader)
    next(batches)
    start = time.perf_counter()
    images = sum(len(batch["inputs"]) for batch in islice(batches, BATCHES))
    return images / (time.perf_counter() - start)


def compare_loaders(root):
    cfg = mmcil.load_config("mib/voc_15-5", data_root=root)
    ours = Resolver(cfg, Path("unused")).stages(0)[0].settings["train_dataloader"]
    stock = Config.fromstring("_base_ = ['mmseg::_base_/datasets/pascal_voc12.py']", ".py")
    stock = stock.train_dataloader
    stock.update(batch_size=ours["batch_size"], persistent_workers=False)
    stock.dataset.data_root = str(root)
    theirs, ours = images_per_second(stock), images_per_second(ours)
    print(f"Images per second on one core: {ours:.0f} / {theirs:.0f} = {ours / theirs:.1f}x")


def time_index(root, count):
    """Index ``count`` pairs: the data set's own files, linked under as many names as it takes."""
    masks = sorted((root / "SegmentationClass").glob("*.png"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MMCIL_CACHE"] = f"{folder}/cache"
        for kind in ("images", "masks"):
            Path(folder, kind).mkdir()
        for number, mask in enumerate(islice(cycle(masks), count)):
            Path(folder, f"masks/{number}.png").symlink_to(mask)
            Path(folder, f"images/{number}.jpg").symlink_to(root / f"JPEGImages/{mask.stem}.jpg")
        dataset = dict(
            type="BaseSegDataset",
            data_root=folder,
            data_prefix=dict(img_path="images", seg_map_path="masks"),
            metainfo=dict(classes=list(map(str, range(21)))),
            pipeline=[dict(type="LoadAnnotations")],
        )
        for when in ("first", "later"):
            start = time.perf_counter()
            indexed = len(MaskCatalog(dataset).class_sets)
            print(
                f"Indexing {indexed} masks, {when}: {time.perf_counter() - start:.2f} s", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", type=Path, required=True)
    parser.add_argument("--masks", type=int, nargs="*", default=[10582])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    compare_loaders(arguments.data_root.resolve())
    for count in arguments.masks:
        time_index(arguments.data_root.resolve(), count)
