_base_ = [
    "../_base_/models/small_signed_r18.py",
    "../_base_/scenarios/voc_fewshot_ss_small.py",
    "../_base_/methods/few_shot/spn.py",
    "../_base_/seg_runtime.py",
]
# Chosen on held-out training images. At the other methods' rate, no feature reaches a new vector.
method = dict(normalisation="frozen")
later_steps = dict(optim_wrapper=dict(optimizer=dict(lr=0.12)))
