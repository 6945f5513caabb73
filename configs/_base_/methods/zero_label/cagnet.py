# Every other hundred iterations of fine-tuning are on generated features alone.
fine_tune = dict(
    supervision=False,
    losses=dict(
        generator=dict(type="CaGNetLoss", real_weight=0.75, generated_weight=0.25, period=100)
    ),
    trainable=["decode_head.conv_seg"],
    train_cfg=dict(max_iters=6000),
    optim_wrapper=dict(optimizer=dict(type="Adam", lr=5e-5), paramwise_cfg=None),
    param_scheduler=dict(
        type="MultiStepLR", milestones=[3000, 4000, 5000], gamma=0.1, by_epoch=False
    ),
)
method = dict(
    name="cagnet",
    classifier=dict(type="ContextualClassifier"),
    first_step=dict(
        supervision=False,
        losses=dict(generator=dict(type="CaGNetLoss")),
        refinements=dict(fine_tune=fine_tune),
    ),
    stages=dict(fine_tune=fine_tune),
    labeller=dict(type="RankedPseudoLabeller", top=1, fill_ignored=True),
    hooks=dict(pictures=dict(type="PseudoLabelPictureHook")),
)
