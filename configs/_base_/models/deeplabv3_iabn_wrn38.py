# The network behind the published COCO-to-VOC scores.
_base_ = ["deeplabv3_wrn38.py"]
model = dict(decode_head=dict(pointwise=True, act_cfg=dict(type="LeakyReLU")))
