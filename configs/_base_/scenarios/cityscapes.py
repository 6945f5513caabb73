# Not a thesis benchmark: an example of a data set without background, scored on whole images.
_base_ = ["published_recipe.py"]
scenario = dict(dataset="cityscapes", background=None)
data_root = "data/cityscapes"
train_dataloader = dict(
    dataset=dict(
        type="CityscapesDataset",
        data_prefix=dict(img_path="leftImg8bit/train", seg_map_path="gtFine/train"),
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomResizedSquare", size=512, area=(0.06, 0.4)),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackSegInputs"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    dataset=dict(
        type="CityscapesDataset",
        data_prefix=dict(img_path="leftImg8bit/val", seg_map_path="gtFine/val"),
        pipeline=_base_.parts.whole_image,
    ),
)
