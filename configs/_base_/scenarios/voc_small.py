# The VOC protocol with small crops and a short schedule, chosen on held-out training images.
_base_ = ["voc.py"]
scenario = dict(void="ignore")
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomResizedSquare", size=192),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackSegInputs"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="CenterSquare", size=192),
            dict(type="PackSegInputs"),
        ],
    ),
)
train_cfg = dict(max_epochs=8)
# AdamW learns the first step faster, but forgets more than SGD in the later ones.
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=0.01, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
later_steps = dict(
    # Batches of 8 from a few classes would skew the backbone's statistics.
    model=dict(frozen_statistics=["backbone"]),
    optim_wrapper=dict(
        optimizer=dict(type="SGD", lr=0.01, momentum=0.9, nesterov=True, weight_decay=1e-4),
        paramwise_cfg=None,
    ),
)
