_base_ = [
    "../_base_/models/deeplabv3_r101.py",
    "../_base_/scenarios/cityscapes.py",
    "../_base_/methods/mib.py",
    "../_base_/seg_runtime.py",
]
scenario = dict(
    steps=[list(range(13)), ["car", "truck", "bus", "train", "motorcycle", "bicycle"]],
)
# With no background to share out, an unlabelled pixel is "some old class", and
# distillation is renormalised over the old classes.
method = dict(losses=dict(kd=dict(type="DistillationLoss")), init=None)
