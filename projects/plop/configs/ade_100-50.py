_base_ = [
    "../../../configs/_base_/models/deeplabv3_r101.py",
    "../../../configs/_base_/scenarios/ade.py",
    "_method.py",
    "../../../configs/_base_/seg_runtime.py",
]
custom_imports = dict(imports=["mmcil.projects.plop"])
scenario = dict(task="100-50", setting="overlapped")
method = dict(losses=dict(pod=dict(feature_weight=0.001, logit_weight=0.00001)))
