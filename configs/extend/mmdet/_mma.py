_base_ = ["_schedule.py", "../../_base_/methods/detection/mma.py"]
method = dict(init=dict(type="MeanShapeInit"), normalisation="frozen")
with_masks = dict(
    method=dict(losses=dict(masks=dict(type="MaskDistillationLoss", loss_weight=0.5)))
)
