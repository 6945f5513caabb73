# Small images and a short schedule, chosen on held-out training images.
_base_ = ["../parts.py"]
train_dataloader = dict(
    batch_size=4,
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(pipeline=_base_.parts.train_objects_224),
)
val_dataloader = dict(batch_size=1, dataset=dict(pipeline=_base_.parts.val_objects_224))
train_cfg = dict(max_epochs=5)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=8e-4, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, end=40, by_epoch=False),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
later_steps = dict(train_cfg=dict(max_epochs=3), optim_wrapper=dict(optimizer=dict(lr=4e-4)))
