# The schedule and augmentation behind the thesis's MMA tables.
_base_ = ["../parts.py"]
train_dataloader = dict(
    batch_size=4,  # In total, whatever the number of processes.
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(pipeline=_base_.parts.train_objects_800),
)
val_dataloader = dict(batch_size=1, dataset=dict(pipeline=_base_.parts.val_objects_800))
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.005, momentum=0.9, weight_decay=1e-4),
    paramwise_cfg=dict(bias_lr_mult=2, bias_decay_mult=0),
)
train_cfg = dict(max_iters=10000)
param_scheduler = [
    dict(type="LinearLR", start_factor=1 / 3, end=500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[7500], by_epoch=False),
]
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.0004)))
