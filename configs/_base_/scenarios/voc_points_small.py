_base_ = ["voc_small.py"]
scenario = dict(
    task="joint",
    labels="points",
    annotations="data/whats_the_point/pascal2012_trainval_main.json",
    background_in_means=True,
)
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=_base_.parts.random_square_160))
val_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.parts.centre_square_160))
train_cfg = dict(max_epochs=6)
