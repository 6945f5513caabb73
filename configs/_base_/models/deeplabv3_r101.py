# The thesis's network, from stock parts.
_base_ = ["resnet101.py"]
model = dict(
    decode_head=dict(
        type="ASPPHead",
        in_channels=2048,
        channels=256,
        dilations=(1, 6, 12, 18),
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
    ),
)
