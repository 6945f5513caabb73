method = dict(
    name="ilt",
    losses=dict(
        kd=dict(type="DistillationLoss", loss_weight=100),
        features=dict(type="FeatureDistillationLoss", loss_weight=100),
    ),
)
