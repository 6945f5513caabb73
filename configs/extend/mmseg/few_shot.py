# So few images can only set the new classifier rows.
_base_ = ["_schedule.py"]
method = dict(
    name="few_shot",
    supervision=dict(type="UnbiasedCrossEntropyLoss", old_labels=True),
    init=dict(type="MeanInit"),
    trainable=["decode_head.conv_seg"],
    hooks=dict(rows=dict(type="FrozenRowsHook"), prior=dict(type="NewClassPriorHook", shift=2.5)),
)
schedule = dict(epochs=1, least=800)
optim_wrapper = dict(optimizer=dict(lr=0.003))
