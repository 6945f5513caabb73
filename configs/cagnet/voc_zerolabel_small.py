_base_ = [
    "../_base_/models/small_zero_label_r18.py",
    "../_base_/scenarios/voc_zerolabel_small.py",
    "../_base_/methods/zero_label/cagnet.py",
    "../_base_/seg_runtime.py",
]
# Chosen on the validation classes. The classifier takes the features' sigmoid, so they must be
# signed, and its hidden layers need a far lower rate than a linear head.
model = dict(decode_head=dict(act_cfg=None))
optim_wrapper = dict(
    paramwise_cfg=dict(
        custom_keys={
            "backbone": dict(lr_mult=0.03),
            "conv_seg": dict(lr_mult=0.05),
            "conv_seg.weight": dict(lr_mult=1),
            "losses": dict(lr_mult=0.2),
            "losses.generator.discriminator": dict(lr_mult=0.02),
        }
    )
)
generator = dict(widths=[256], pixels=32)
fine_tune = dict(
    losses=dict(generator=dict(generator, period=1, synthetic_weight=1)),
    train_cfg=dict(max_iters=100),
    optim_wrapper=dict(optimizer=dict(lr=0.001)),
)
method = dict(
    classifier=dict(context=16, hidden=128, dropout=0),
    first_step=dict(losses=dict(generator=generator), refinements=dict(fine_tune=fine_tune)),
    stages=dict(fine_tune=fine_tune),
)
