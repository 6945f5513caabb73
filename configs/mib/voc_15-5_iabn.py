_base_ = [
    "../_base_/models/deeplabv3_iabn_r101.py",
    "../_base_/scenarios/voc.py",
    "../_base_/methods/mib.py",
    "../_base_/seg_runtime.py",
]
scenario = dict(task="15-5")
