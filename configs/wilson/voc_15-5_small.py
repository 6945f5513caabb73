_base_ = [
    "../_base_/models/small_r18.py",
    "../_base_/scenarios/voc_tags_small.py",
    "../_base_/methods/tags/wilson.py",
    "../_base_/seg_runtime.py",
]
scenario = dict(task="15-5")
method = dict(
    losses=dict(wilson=dict(channels=64, alpha=0.2)),
    # Every image of the step shows a new class, so those would be predicted far too often.
    hooks=dict(warm_up=dict(epochs=3), prior=dict(type="NewClassPriorHook", shift=1.5)),
    # The new classes' images would skew the head's statistics, at the old classes' cost.
    normalisation="frozen",
)
later_steps = dict(train_cfg=dict(max_epochs=13), optim_wrapper=dict(optimizer=dict(lr=0.002)))
