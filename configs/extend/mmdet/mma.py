_base_ = ["_mma.py"]
method = dict(hooks=dict(fusion=dict(type="WeightFusionHook")))
# Trials start from this rate, and `schedule` is the most that they may train.
trials = dict(images=240, blind_alpha=0.7)
schedule = dict(epochs=6, other_epochs=1, least=1200)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=10, by_epoch=False),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
