_base_ = ["_schedule.py"]
method = dict(
    name="soft_labels",
    supervision=dict(type="UnbiasedCrossEntropyLoss", old_labels=True),
    losses=dict(kd=dict(type="CautiousDistillationLoss", loss_weight=0.6)),
    init=dict(type="BackgroundInit"),
    hooks=dict(fusion=dict(type="WeightFusionHook"), prior=dict(type="NewClassPriorHook", shift=0)),
    normalisation="frozen",
)
without_background = dict(
    method=dict(init=dict(type="HostInit"), losses=dict(kd=dict(type="UnlabelledDistillationLoss")))
)
with_own_classifier = dict(method=dict(init=dict(type="MeanInit")))  # It may have no biases.
# Trials start from this rate, and `schedule` is the most that they may train.
trials = dict(images=320, blind_alpha=0.5, blind_shift=1.3)
schedule = dict(epochs=30, other_epochs=3, least=4200)
optim_wrapper = dict(optimizer=dict(lr=0.0015))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=10, by_epoch=False),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
