# The network behind the published MiB, PLOP, EWF and WILSON scores. docs/data.md says where its
# weights are.
_base_ = ["deeplabv3_r101.py"]
model = dict(
    backbone=dict(type="LeakyResNet", init_cfg=dict(checkpoint="data/resnet101_iabn_sync.pth.tar")),
    decode_head=dict(type="DeepLabV3Head", pointwise=True, act_cfg=dict(type="LeakyReLU")),
)
