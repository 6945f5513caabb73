# Generated images: four shapes, then two more. Nothing is downloaded.
_base_ = ["../parts.py"]
scenario = dict(dataset="shapes", task="4-2")
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type="ShapeInstanceDataset", split="train", pipeline=_base_.parts.train_objects_64
    ),
)
val_dataloader = dict(
    batch_size=8,
    dataset=dict(type="ShapeInstanceDataset", split="val", pipeline=_base_.parts.val_objects_64),
)
train_cfg = dict(max_epochs=4)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=0.005))
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.002)))
