_base_ = [
    "../_base_/models/deeplabv3_r101.py",
    "../_base_/scenarios/voc.py",
    "../_base_/methods/mib.py",
    "../_base_/seg_runtime.py",
]
scenario = dict(task="15-1")
# The published 15-1 results used ten times the weight of the other tasks.
method = dict(losses=dict(kd=dict(loss_weight=100)))
