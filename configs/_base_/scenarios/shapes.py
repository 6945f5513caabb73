# Generated images: four shapes, then two more. Nothing is downloaded.
_base_ = ["../parts.py"]
scenario = dict(dataset="shapes", task="4-2", setting="overlapped")
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type="ShapesDataset",
        split="train",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackSegInputs"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=16,
    dataset=dict(type="ShapesDataset", split="val", pipeline=_base_.parts.whole_image),
)
train_cfg = dict(max_epochs=8)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.1, momentum=0.9, nesterov=True, weight_decay=1e-4),
)
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.05)))
