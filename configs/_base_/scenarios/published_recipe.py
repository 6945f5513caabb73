# The schedule and augmentation behind the thesis's MiB tables.
_base_ = ["../parts.py"]
train_dataloader = dict(
    batch_size=24,  # In total, whatever the number of processes.
    dataset=dict(pipeline=_base_.parts.random_square_512),
)
val_dataloader = dict(batch_size=8, dataset=dict(pipeline=_base_.parts.centre_square_512))
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, nesterov=True, weight_decay=1e-4),
)
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.001)))
