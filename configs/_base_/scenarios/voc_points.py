_base_ = ["voc.py"]
scenario = dict(
    task="joint",
    labels="points",
    annotations="data/whats_the_point/pascal2012_trainval_main.json",
    void="ignore",
    background_in_means=True,
)
train_dataloader = dict(dataset=dict(pipeline=_base_.parts.scaled_crop_512))
val_dataloader = dict(batch_size=1, dataset=dict(pipeline=_base_.parts.whole_image))
optim_wrapper = dict(optimizer=dict(lr=1e-4, nesterov=False))
