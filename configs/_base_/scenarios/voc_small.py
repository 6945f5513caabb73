# The VOC protocol with small crops and a short schedule, chosen on held-out training images.
_base_ = ["../parts.py"]
scenario = dict(
    dataset="voc", setting="overlapped", void="ignore", published=_base_.parts.voc_counts
)
data_root = "data/VOCdevkit/VOC2012"
train_dataloader = dict(
    batch_size=8, dataset=dict(_base_.parts.voc_train, pipeline=_base_.parts.random_square_192)
)
val_dataloader = dict(
    batch_size=16, dataset=dict(_base_.parts.voc_val, pipeline=_base_.parts.centre_square_192)
)
train_cfg = dict(max_epochs=8)
# AdamW learns the first step faster, but forgets more than SGD in the later ones.
optim_wrapper = _base_.parts.small_optimiser
param_scheduler = dict(type="PolyLR", power=0.9, by_epoch=False)
later_steps = dict(
    # Batches of 8 from a few classes would skew the backbone's statistics.
    model=dict(frozen_statistics=["backbone"]),
    optim_wrapper=dict(
        optimizer=dict(type="SGD", lr=0.01, momentum=0.9, nesterov=True, weight_decay=1e-4),
        paramwise_cfg=None,
    ),
)
