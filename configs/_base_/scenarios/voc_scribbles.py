_base_ = ["voc_points.py"]
scenario = dict(labels="scribbles", annotations="data/scribblesup/pascal_2012")
train_dataloader = dict(batch_size=10, dataset=dict(pipeline=_base_.parts.scaled_crop_321))
train_cfg = dict(max_iters=20000)
optim_wrapper = dict(optimizer=dict(lr=2.5e-4, weight_decay=5e-4))
