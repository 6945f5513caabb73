"""Draws a step's training samples, after augmentation and with the labels that the loss gets."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from mmengine.registry import DATA_SAMPLERS, DATASETS
from PIL import Image

from mmcil.data.pictures import overlay
from mmcil.engine.config.loading import ConfigSource, load_config
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.run.workdir import data_folders
from mmcil.errors import InputError, check_count
from mmcil.labels import IGNORED, UNLABELLED
from mmcil.output import Output, check_outside

LEAST_SIDE = 384
SPECIAL_LABELS = {UNLABELLED: ("(unlabelled)", (128, 128, 128))}


def _picture(item: Mapping[str, Any], metainfo: Mapping[str, Any]) -> Image.Image:
    sample = item["data_samples"]
    photo = Image.fromarray(item["inputs"].byte().flip(0).permute(1, 2, 0).numpy())
    legend = dict(enumerate(zip(metainfo["classes"], metainfo["palette"], strict=True)))
    legend = dict.fromkeys(range(IGNORED), ("", (0, 0, 0))) | SPECIAL_LABELS | legend
    names, palette = zip(*legend.values(), strict=True)
    labels, boxes = None, []
    if "gt_sem_seg" in sample:
        labels = sample.gt_sem_seg.data[0].byte().numpy()
    else:
        objects = sample.gt_instances
        corners = getattr(objects.bboxes, "tensor", objects.bboxes) / torch.tensor(photo.size * 2)
        boxes = [(x, c, "") for x, c in zip(corners.tolist(), objects.labels.tolist(), strict=True)]
    zoom = max(LEAST_SIDE // max(photo.size), 1)
    photo = photo.resize((zoom * photo.width, zoom * photo.height))
    return overlay(photo, names, palette, labels, boxes, listed=sample.get("image_classes", ()))


def browse_dataset(
    config: ConfigSource,
    out: str | Path,
    *,
    step: int = 0,
    count: int = 16,
    data_root: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Save a picture of each of the first samples that a step trains on, and return the files.

    Ignored pixels are left untinted. The legend lists an image's tags too.

    Args:
        config: A file, a shipped name or a ``Config``.
        out: The folder to write to.
        step: The step whose first training stage is shown.
        count: How many samples to draw.
        data_root: The data set's folder.
        options: Config values by dotted key.
    """
    check_count("--count", count)
    cfg = load_config(config, options, data_root=data_root)
    check_outside(out, "--out", {"the data folder": [*data_folders(cfg.to_dict())]})
    resolver = Resolver(cfg, Path(out))
    stages = resolver.stages(step) if 0 <= step < len(resolver.steps) else []
    settings = next((stage.settings for stage in stages if stage.kind == "train"), None)
    dataset: Any = DATASETS.build(settings["train_dataloader"]["dataset"]) if settings else []
    if settings is None or not len(dataset):
        raise InputError(f"Step {step} trains on no image. Choose another --step.")
    given = dict(dataset=dataset, seed=settings["randomness"]["seed"])
    sampler = DATA_SAMPLERS.build(settings["train_dataloader"]["sampler"], default_args=given)
    output, written = Output(out, "samples"), []
    output.clear()
    for number, draw in enumerate(islice(sampler, count)):
        item = dataset[draw]
        name = f"{number:03}_{Path(item['data_samples'].img_path).stem}.png"
        with output.writing(name) as path:
            _picture(item, dataset.metainfo).save(path, "PNG")
        written.append(output.folder / name)
    print(f"Drew {count} samples of step {step}: {output.folder}")
    return written
