# Only the localiser and the new rows train: with the features, rough pseudo-labels cost too much.
_base_ = ["_schedule.py"]
labels = ["tags"]
method = dict(
    name="wilson",
    supervision=False,
    losses=dict(wilson=dict(type="SoftmaxWilsonLoss", channels=128)),
    init=dict(type="MeanInit"),
    trainable=["decode_head.conv_seg"],
    hooks=dict(
        warm_up=dict(type="WarmUpHook", epochs=0, share=0.4),
        rows=dict(type="FrozenRowsHook"),
        prior=dict(type="NewClassPriorHook", shift=2),
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.003))
