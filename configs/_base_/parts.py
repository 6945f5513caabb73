# Every data set, pipeline and schedule that several scenarios use. They refer to one as
# `_base_.parts.NAME`. A run's config does not keep this variable.
load, labels = dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")
flip = dict(type="RandomFlip", prob=0.5)
pack_masks, pack_objects = dict(type="PackSegInputs"), dict(type="PackDetInputs")

parts = dict(whole_image=[load, labels, pack_masks])
for size in (160, 192, 448, 512):
    crop = dict(type="RandomResizedSquare", size=size)
    parts[f"random_square_{size}"] = [load, labels, crop, flip, pack_masks]
    parts[f"centre_square_{size}"] = [
        load,
        labels,
        dict(type="CenterSquare", size=size),
        pack_masks,
    ]
for size in (321, 512):
    crop = dict(type="RandomScaledCrop", size=size, scale=(0.5, 2.0))
    parts[f"scaled_crop_{size}"] = [load, labels, crop, flip, pack_masks]
for size in ((64, 64), (288, 224), (1333, 800)):
    crop = dict(type="Resize", scale=size, keep_ratio=True)
    parts[f"train_objects_{size[1]}"] = [load, labels, crop, flip, pack_objects]
    parts[f"val_objects_{size[1]}"] = [load, crop, labels, pack_objects]
del load, labels, flip, pack_masks, pack_objects, size, crop

parts.update(
    voc_counts=dict(train_images=10582, train_names="9016d44439ae0fb9", val_images=1449),
    voc_train=dict(
        type="AugmentedVOCDataset",
        ann_file="ImageSets/Segmentation/train.txt",
        data_prefix=dict(img_path="JPEGImages", seg_map_path="SegmentationClass"),
    ),
    voc_val=dict(
        type="PascalVOCDataset",
        ann_file="ImageSets/Segmentation/val.txt",
        data_prefix=dict(img_path="JPEGImages", seg_map_path="SegmentationClass"),
    ),
    voc07_train=dict(
        type="VOCDataset",
        ann_file="ImageSets/Main/trainval.txt",
        data_prefix=dict(sub_data_root=""),
    ),
    voc07_val=dict(
        type="VOCDataset", ann_file="ImageSets/Main/test.txt", data_prefix=dict(sub_data_root="")
    ),
    coco_things_train=dict(
        type="CocoThingsDataset",
        data_prefix=dict(img_path="images/train2017", seg_map_path="annotations/train2017"),
    ),
    coco_things_val=dict(
        type="CocoThingsDataset",
        data_prefix=dict(img_path="images/val2017", seg_map_path="annotations/val2017"),
    ),
    # MMA's schedule for a step of one or two classes.
    short_detection_step=dict(
        train_cfg=dict(max_iters=2500),
        param_scheduler=[
            dict(type="LinearLR", start_factor=1 / 3, end=500, by_epoch=False),
            dict(type="MultiStepLR", milestones=[2000], by_epoch=False),
        ],
    ),
    # The first step of the small recipes for segmentors.
    small_optimiser=dict(
        optimizer=dict(type="AdamW", lr=0.01, weight_decay=0.01),
        paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
    ),
)
