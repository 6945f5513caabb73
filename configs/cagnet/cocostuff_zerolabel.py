_base_ = [
    "../_base_/models/deeplabv2_zero_label_r101.py",
    "../_base_/scenarios/cocostuff_zerolabel.py",
    "../_base_/methods/zero_label/cagnet.py",
    "../_base_/seg_runtime.py",
]
model = dict(decode_head=dict(channels=600))
train_cfg = dict(max_iters=40000)
classifying = dict(adam=True, lr_mult=2)
optim_wrapper = dict(
    optimizer=dict(type="SGDWithAdam"),
    paramwise_cfg=dict(
        custom_keys={
            "losses.generator.generator": dict(adam=True, lr_mult=0.8, decay_mult=0),
            "losses.generator.discriminator": classifying,
            "conv_seg.shared": classifying,
            "conv_seg.weight": classifying,
            "conv_seg.bias": classifying,
            "conv_seg.contexts": dict(lr_mult=5),
            "conv_seg.gates": dict(lr_mult=5),
            "conv_seg.latent": dict(lr_mult=5),
        }
    ),
)
fine_tune = dict(
    losses=dict(generator=dict(oversampling=60, synthetic_weight=1, transfer_weight=1)),
    optim_wrapper=dict(optimizer=dict(lr=1e-5)),
    param_scheduler=dict(milestones=[3000, 5000], gamma=0.3),
)
method = dict(
    first_step=dict(refinements=dict(fine_tune=fine_tune)), stages=dict(fine_tune=fine_tune)
)
