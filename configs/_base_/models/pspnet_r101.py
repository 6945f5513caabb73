_base_ = ["resnet101.py"]
model = dict(
    decode_head=dict(type="PSPHead", in_channels=2048, channels=512, norm_cfg=dict(type="BN")),
    auxiliary_head=dict(
        type="FCNHead",
        in_channels=1024,
        in_index=2,
        channels=256,
        num_convs=1,
        concat_input=False,
        norm_cfg=dict(type="BN"),
        loss_decode=dict(type="CrossEntropyLoss", loss_weight=0.4),
    ),
)
