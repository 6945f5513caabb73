# COCO's 60 classes that VOC lacks, from COCO images without a VOC class; then VOC's 20, from VOC.
_base_ = ["published_recipe.py"]
in_voc = [1, 2, 3, 4, 5, 6, 7, 9, 16, 17, 18, 19, 20, 21, 44, 62, 63, 64, 67, 72]
never_labelled = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83]
scenario = dict(
    dataset="coco",
    steps=[sorted(set(range(1, 91)) - set(in_voc + never_labelled)), in_voc],
    setting="disjoint",
    void="background",
    all_val_images=True,
    published=dict(train_images=10582, val_images=5000),
)
data_root = "data/coco_stuff"
second_data_root = "data/VOCdevkit/VOC2012"
crops = _base_.parts.random_square_448
train_dataloader = dict(
    dataset=dict(
        type="CocoThingsDataset",
        data_prefix=dict(img_path="images/train2017", seg_map_path="annotations/train2017"),
        pipeline=crops,
    )
)
val_dataloader = dict(dataset=_base_.parts.coco_things_val)
later_steps = dict(
    train_dataloader=dict(
        dataset=dict(
            type="VOCAsCocoDataset",
            second_root=True,
            ann_file="ImageSets/Segmentation/train.txt",
            data_prefix=dict(img_path="JPEGImages", seg_map_path="SegmentationClass"),
            pipeline=crops,
        )
    ),
    second_val_dataloader=dict(
        batch_size=8,
        dataset=dict(
            type="VOCAsCocoDataset",
            second_root=True,
            ann_file="ImageSets/Segmentation/val.txt",
            data_prefix=dict(img_path="JPEGImages", seg_map_path="SegmentationClass"),
            pipeline=_base_.val_dataloader.dataset.pipeline,
        ),
    ),
)
