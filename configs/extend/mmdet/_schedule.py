# Chosen on held-out training images. Adam's steps do not depend on the scale of a model's features.
labels = ["objects"]
schedule = dict(epochs=6, least=1200, most=80_000)  # Both in images seen.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0),
    paramwise_cfg=dict(
        custom_keys=dict(
            backbone=dict(lr_mult=0.3),
            fc_cls=dict(lr_mult=10),
            conv_logits=dict(lr_mult=100),
        )
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=20, by_epoch=False),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
val_evaluator = dict(type="IncrementalAPMetric", style="voc")
