# The protocol, schedule and augmentation behind the thesis's zero-label tables.
_base_ = ["../parts.py"]
scenario = dict(kind="zero_label", background=None, all_val_images=True)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomScaledCrop", size=321, scale=(0.5, 1.5), warp_to=513),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackSegInputs"),
        ]
    ),
)
val_dataloader = dict(
    batch_size=4,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="WarpToSquare", size=513),
            dict(type="PackSegInputs"),
        ]
    ),
)
train_cfg = dict(max_iters=20000)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=2.5e-4, momentum=0.9, weight_decay=5e-4),
    paramwise_cfg=dict(
        custom_keys={
            "decode_head": dict(lr_mult=10),
            "projection.bias": dict(lr_mult=20, decay_mult=0),
        }
    ),
)
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(train_cfg=dict(max_iters=2000), model=dict(test_cfg=dict(calibration=0)))
