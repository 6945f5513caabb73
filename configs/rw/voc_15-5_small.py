_base_ = [
    "../_base_/models/small_r18.py",
    "../_base_/scenarios/voc_small.py",
    "../_base_/methods/rw.py",
    "../_base_/seg_runtime.py",
]
scenario = dict(task="15-5")
# A tenth of the published weight, since the learning rate is ten times the published one.
method = dict(hooks=dict(penalty=dict(loss_weight=10)))
