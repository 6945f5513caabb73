# The few-shot protocol with small crops and a short schedule, chosen on held-out training images.
_base_ = ["voc_fewshot_ss.py"]
scenario = dict(fold=3)
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=_base_.parts.random_square_160))
val_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.parts.centre_square_160))
# Shots are imprinted whole, at the scale of a crop.
pass_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(320, 160), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_cfg = dict(max_epochs=8)
optim_wrapper = dict(_base_.parts.small_optimiser, _delete_=True)
later_steps = dict(
    train_cfg=dict(max_iters=40),
    optim_wrapper=dict(
        optimizer=dict(type="SGD", lr=0.04, momentum=0.9, weight_decay=1e-4), paramwise_cfg=None
    ),
)
