method = dict(
    name="lwf_mc",
    first_step=dict(supervision=dict(type="PixelBinaryCrossEntropyLoss")),
    supervision=dict(type="PixelBinaryCrossEntropyLoss"),
    losses=dict(kd=dict(type="BinaryDistillationLoss", loss_weight=10)),
)
