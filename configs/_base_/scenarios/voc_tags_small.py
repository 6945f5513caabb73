_base_ = ["voc_small.py"]
scenario = dict(labels="tags")
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=_base_.parts.random_square_160))
val_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.parts.centre_square_160))
pass_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(400, 200), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
later_steps = dict(
    optim_wrapper=dict(
        optimizer=dict(_delete_=True, type="AdamW", lr=0.003, weight_decay=0.01),
        paramwise_cfg=dict(_delete_=True, custom_keys=dict(backbone=dict(lr_mult=0.03))),
    )
)
