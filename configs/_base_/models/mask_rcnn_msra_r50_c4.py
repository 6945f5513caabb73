# The network behind the published scores: Caffe's strides, MSRA's ImageNet weights, and
# maskrcnn-benchmark's boxes, which include their last pixel.
_base_ = ["mask_rcnn_r50_c4.py"]
msra = dict(style="caffe", init_cfg=dict(checkpoint="open-mmlab://detectron/resnet50_caffe"))
proposals = dict(nms=dict(offset=1), min_bbox_size=-1)
model = dict(
    data_preprocessor=dict(mean=[102.9801, 115.9465, 122.7717], std=[1, 1, 1], bgr_to_rgb=False),
    backbone=msra,
    rpn_head=dict(
        anchor_generator=dict(type="InclusiveAnchorGenerator"),
        bbox_coder=dict(type="InclusiveBoxCoder"),
    ),
    roi_head=dict(shared_head=msra, bbox_head=dict(bbox_coder=dict(type="InclusiveBoxCoder"))),
    train_cfg=dict(rpn_proposal=proposals),
    test_cfg=dict(rpn=proposals, rcnn=dict(nms=dict(offset=1))),
)
