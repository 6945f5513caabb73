_base_ = [
    "../../../configs/_base_/models/deeplabv3_r101.py",
    "../../../configs/_base_/scenarios/ade.py",
    "_method.py",
    "../../../configs/_base_/seg_runtime.py",
]
custom_imports = dict(imports=["mmcil.projects.dkd"])
scenario = dict(task="100-50", setting="overlapped")
rare = dict(positive_weight=35)
method = dict(first_step=dict(supervision=rare), supervision=rare, normalisation="fixed")
train_cfg = dict(max_epochs=100)
optim_wrapper = dict(
    optimizer=dict(lr=0.0025),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10), losses=dict(lr_mult=10))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=20, convert_to_iter_based=True),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.00025, weight_decay=0)))
