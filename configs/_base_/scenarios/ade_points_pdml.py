# The protocol of PDML's authors.
_base_ = ["ade_points.py"]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.parts.scaled_crop_321))
train_cfg = dict(max_epochs=60)
optim_wrapper = dict(optimizer=dict(lr=2.5e-4, weight_decay=5e-4))
param_scheduler = dict(power=0.8)
