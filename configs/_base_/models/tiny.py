# For the generated shapes: 50,000 parameters, trained from scratch.
_base_ = ["imagenet_input.py"]
model = dict(
    backbone=dict(
        type="ResNet",
        depth=18,
        stem_channels=16,
        base_channels=16,
        num_stages=2,
        strides=(1, 1),
        dilations=(1, 1),
        out_indices=(1,),
        norm_cfg=dict(type="BN"),
    ),
    decode_head=dict(
        type="FCNHead",
        in_channels=32,
        channels=32,
        num_convs=1,
        concat_input=False,
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
    ),
)
