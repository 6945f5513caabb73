"""Folders of generated shapes, and a segmentor that stock mmseg trains on them."""

import shutil
from pathlib import Path

import numpy as np
from folders import put
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image
from support import CONFIGS

from mmcil.data.shapes import SHAPES, shapes_folder
from mmcil.engine.config.resolve import open_task

OLD, NEW = list(SHAPES)[:4], list(SHAPES)[4:]


def write_folder(root, names, table, split="train", count=120, shows=(), first=0):
    """Copy some shapes, with each id looked up in ``table``."""
    put(root / "classes.txt", "\n".join(names))
    (root / "images").mkdir()
    for path in sorted(Path(shapes_folder(split, None), "masks").iterdir())[first:count]:
        ids = np.asarray(Image.open(path))
        if not shows or np.isin(ids, shows).any():
            put(root / "masks" / path.name, np.array(table, np.uint8)[ids])
            shutil.copy(path.parents[1] / "images" / path.name, root / "images")
    return root


def train_stock(folder, names, table):
    """Train with mmseg's own parts and Runner, and return the config and the checkpoint."""
    open_task({"default_scope": "mmseg"})
    model = Config.fromfile(CONFIGS / "_base_/models/tiny.py").model
    model.decode_head.num_classes = len(names)
    pipeline = [dict(type=t) for t in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")]
    dataset = dict(
        type="BaseSegDataset",
        data_root=str(write_folder(folder / "data", names, table)),
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        img_suffix=".png",
        metainfo=dict(classes=names),
        pipeline=pipeline,
    )
    cfg = Config(
        dict(
            default_scope="mmseg",
            work_dir=str(folder),
            experiment_name=folder.name,
            model=model,
            test_pipeline=pipeline,
            train_dataloader=dict(
                batch_size=8, dataset=dataset, sampler=dict(type="DefaultSampler")
            ),
            train_cfg=dict(by_epoch=True, max_epochs=16),
            optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9)),
            param_scheduler=dict(type="PolyLR", by_epoch=False),
            default_hooks=dict(checkpoint=dict(type="CheckpointHook", interval=16)),
            randomness=dict(seed=0),
        )
    )
    cfg.dump(folder / "config.py")
    Runner.from_cfg(cfg).train()
    return folder / "config.py", folder / "epoch_16.pth"
