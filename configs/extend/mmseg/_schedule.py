# Chosen on held-out training images. Adam's steps do not depend on the scale of a model's features.
labels = ["masks"]
schedule = dict(epochs=30, least=2400, most=80_000)  # Both in images seen.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=3e-4, weight_decay=0),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1), conv_seg=dict(lr_mult=10))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=20, by_epoch=False),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
