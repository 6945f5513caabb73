# ResNet-101 at output stride 16.
_base_ = ["imagenet_input.py"]
model = dict(
    backbone=dict(
        type="ResNet",
        depth=101,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        norm_cfg=dict(type="BN"),
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet101.tv_in1k"),
    ),
)
