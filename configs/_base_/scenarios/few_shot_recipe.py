# The protocol, schedule and augmentation behind the thesis's few-shot tables.
_base_ = ["../parts.py"]
scenario = dict(
    kind="few_shot", fold=0, shots=1, trial=0, background_in_means=True, all_val_images=True
)
train_dataloader = dict(batch_size=24, dataset=dict(pipeline=_base_.parts.scaled_crop_512))
val_dataloader = dict(batch_size=1, dataset=dict(pipeline=_base_.parts.whole_image))
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4))
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(
    model=dict(loss_limit=10),
    train_dataloader=dict(batch_size=10),  # Or as many as there are shots.
    train_cfg=dict(max_iters=1000),
    optim_wrapper=dict(optimizer=dict(lr=0.001)),
)
