# The VOC protocol with small crops and a short schedule, chosen on held-out training images.
_base_ = ["voc.py"]
scenario = dict(void="ignore")
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomResizedSquare", size=160),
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
            dict(type="CenterSquare", size=160),
            dict(type="PackSegInputs"),
        ],
    ),
)
train_cfg = dict(max_epochs=8)
optim_wrapper = dict(optimizer=dict(lr=0.05))
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.01)))
