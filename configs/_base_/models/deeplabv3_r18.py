# For the small recipes: dilations suit 160-pixel crops, and the early stages stay frozen.
_base_ = ["deeplabv3_r101.py"]
model = dict(
    backbone=dict(
        depth=18,
        frozen_stages=2,
        init_cfg=dict(checkpoint="hf://timm/resnet18.a1_in1k"),
    ),
    decode_head=dict(in_channels=512, channels=128, dilations=(1, 2, 4, 6)),
)
