method = dict(
    name="mib",
    supervision=dict(type="UnbiasedCrossEntropyLoss"),
    losses=dict(kd=dict(type="UnbiasedDistillationLoss", loss_weight=10)),
    init=dict(type="BackgroundInit"),
)
