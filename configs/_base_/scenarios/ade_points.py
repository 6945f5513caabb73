_base_ = ["ade.py"]
scenario = dict(
    task="joint",
    setting="overlapped",
    labels="points",
    annotations="data/ade_points",
    background=None,
    void="ignore",
)
train_dataloader = dict(dataset=dict(pipeline=_base_.parts.scaled_crop_512))
val_dataloader = dict(batch_size=1, dataset=dict(pipeline=_base_.parts.whole_image))
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(lr=1e-3, nesterov=False))
