# For the small recipes. mmseg dilates only every other convolution of ResNet-18, which spoils its
# pretrained features, so the backbone keeps its strides and a light head fuses three levels.
_base_ = ["imagenet_input.py"]
model = dict(
    backbone=dict(
        type="ResNet",
        depth=18,
        frozen_stages=2,
        norm_cfg=dict(type="BN"),
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet18.a1_in1k"),
    ),
    decode_head=dict(
        type="SegformerHead",
        in_channels=[128, 256, 512],
        in_index=[1, 2, 3],
        channels=128,
        dropout_ratio=0,
        norm_cfg=dict(type="BN"),
    ),
)
