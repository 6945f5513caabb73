"""The models that ``extend.py`` extends, and the same trainings on all classes."""

from pathlib import Path

import mmcil.compat  # isort: skip
from mmdet.datasets import VOCDataset
from mmengine import Config
from mmengine.runner import Runner

import mmcil
from mmcil.engine.config.resolve import open_task

VOC = list(VOCDataset.METAINFO["classes"])
OLD, NEW = VOC[:15], VOC[15:]
STEP_CONFIGS = {
    "resnet": ("mib/voc_15-5_small", "joint/voc_small", "VOC2012"),
    "rcnn": ("mma/voc07_15-5_small", "joint/voc07_small", "VOC2007"),
}


def train_first_step(name, joint, sample, folder):
    """Train and export step 0 of a shipped config."""
    *configs, year = STEP_CONFIGS[name]
    options = {"val_dataloader.dataset.indices": 8}
    run = dict(data_root=sample / year, options=options, last_step=0, resume=True)
    mmcil.train(configs[joint], folder / "run", **run)
    mmcil.export(folder / "run", folder)


def mobilenet(classes):
    """Return a stock UPerNet with an auxiliary head. Every layer trains."""
    head = dict(num_classes=classes, channels=64, norm_cfg=dict(type="BN"))
    return dict(
        type="EncoderDecoder",
        data_preprocessor=dict(
            type="SegDataPreProcessor",
            mean=[123.675, 116.28, 103.53],
            std=[58.395, 57.12, 57.375],
            bgr_to_rgb=True,
            size=(192, 192),
        ),
        backbone=dict(
            type="TIMMBackbone",
            model_name="mobilenetv3_large_100.ra_in1k",
            pretrained=True,
            out_indices=(2, 3, 4),
        ),
        decode_head=dict(head, type="UPerHead", in_channels=[40, 112, 960], in_index=[0, 1, 2]),
        auxiliary_head=dict(
            head,
            type="FCNHead",
            in_channels=112,
            in_index=1,
            num_convs=1,
            concat_input=False,
            loss_decode=dict(type="CrossEntropyLoss", loss_weight=0.4),
        ),
        test_cfg=dict(mode="whole"),
    )


def train_stock(data, classes, iterations, folder):
    """Train with mmseg's own parts and Runner, on a folder of images and masks."""
    read, pack = dict(type="LoadImageFromFile"), dict(type="PackSegInputs")
    size = dict(scale=(768, 192), keep_ratio=True)
    dataset = dict(
        type="BaseSegDataset",
        data_root=str(data),
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        metainfo=dict(classes=classes),
        pipeline=[
            read,
            dict(type="LoadAnnotations"),
            dict(type="RandomResize", ratio_range=(0.9, 1.4), **size),
            dict(type="RandomCrop", crop_size=(192, 192)),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PhotoMetricDistortion"),
            pack,
        ],
    )
    settings = dict(
        default_scope="mmseg",
        work_dir=str(folder),
        experiment_name=folder.name,
        model=mobilenet(len(classes)),
        test_pipeline=[read, dict(type="Resize", **size), pack],
        train_dataloader=dict(batch_size=8, dataset=dataset, sampler=dict(type="InfiniteSampler")),
        train_cfg=dict(type="IterBasedTrainLoop", max_iters=iterations),
        optim_wrapper=dict(
            optimizer=dict(type="AdamW", lr=0.005, weight_decay=0.01),
            paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.15))),
        ),
        param_scheduler=dict(type="PolyLR", power=0.9, by_epoch=False),
        log_processor=dict(by_epoch=False),
        default_hooks=dict(
            logger=dict(type="LoggerHook", interval=100),
            checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=iterations),
        ),
        randomness=dict(seed=0),
    )
    open_task(settings)
    folder.mkdir(parents=True, exist_ok=True)
    Config(settings).dump(folder / "config.py")
    Runner.from_cfg(Config(settings)).train()
    Path(folder, f"iter_{iterations}.pth").rename(folder / "model.pth")
