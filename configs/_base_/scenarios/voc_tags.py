_base_ = ["voc.py"]
scenario = dict(labels="tags")
pass_pipeline = _base_.parts.whole_image
later_steps = dict(
    train_cfg=dict(max_epochs=40),
    optim_wrapper=dict(
        optimizer=dict(lr=0.01), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))
    ),
    # Constant for five epochs, and then where a decay from the very start would be.
    param_scheduler=[
        dict(type="MultiStepLR", milestones=[5], gamma=(1 - 5 / 40) ** 0.9),
        dict(type="PolyLR", power=0.9, begin=5, end=40, convert_to_iter_based=True),
    ],
)
