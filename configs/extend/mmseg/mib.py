_base_ = ["_schedule.py", "../../_base_/methods/mib.py"]
method = dict(supervision=dict(old_labels=True), normalisation="frozen")
without_background = dict(
    method=dict(init=None, losses=dict(kd=dict(type="DistillationLoss", loss_weight=10)))
)
