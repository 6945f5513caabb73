_base_ = [
    "../_base_/models/deeplabv2_zero_label_r101.py",
    "../_base_/scenarios/voc_zerolabel.py",
    "../_base_/methods/zero_label/cagnet.py",
    "../_base_/seg_runtime.py",
]
model = dict(decode_head=dict(channels=600))
train_cfg = dict(max_iters=40000)
classifying = dict(adam=True, lr_mult=1)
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
