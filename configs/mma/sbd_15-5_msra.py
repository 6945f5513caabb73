_base_ = [
    "../_base_/models/mask_rcnn_msra_r50_c4.py",
    "../_base_/scenarios/sbd.py",
    "../_base_/methods/detection/mma.py",
    "../_base_/det_runtime.py",
]
scenario = dict(task="15-5")
# Only the authors' base step pads to multiples of 32.
later_steps = dict(model=dict(data_preprocessor=dict(pad_size_divisor=1)))
