# The network behind the published scores: Caffe's strides, and MSRA's ImageNet weights.
_base_ = ["mask_rcnn_r50_c4.py"]
msra = dict(style="caffe", init_cfg=dict(checkpoint="open-mmlab://detectron/resnet50_caffe"))
model = dict(
    data_preprocessor=dict(mean=[102.9801, 115.9465, 122.7717], std=[1, 1, 1], bgr_to_rgb=False),
    backbone=msra,
    roi_head=dict(shared_head=msra),
)
