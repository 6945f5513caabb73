_base_ = ["_schedule.py", "../../_base_/methods/sparse/incremental.py"]
labels = ["points", "scribbles"]
method = dict(normalisation="frozen")
without_background = dict(
    method=dict(
        init=dict(type="MeanInit"), losses=dict(kd=dict(type="DistillationLoss", loss_weight=10))
    )
)
