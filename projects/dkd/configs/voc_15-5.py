_base_ = [
    "../../../configs/_base_/models/deeplabv3_r101.py",
    "../../../configs/_base_/scenarios/voc.py",
    "_method.py",
    "../../../configs/_base_/seg_runtime.py",
]
custom_imports = dict(imports=["mmcil.projects.dkd"])
scenario = dict(task="15-5")
method = dict(normalisation="fixed")
train_dataloader = dict(batch_size=32)
train_cfg = dict(max_epochs=60)
optim_wrapper = dict(
    optimizer=dict(lr=0.001),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10), losses=dict(lr_mult=10))),
)
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.0001, weight_decay=0)))
