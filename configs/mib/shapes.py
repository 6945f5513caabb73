_base_ = [
    "../_base_/models/tiny.py",
    "../_base_/scenarios/shapes.py",
    "../_base_/methods/mib.py",
    "../_base_/seg_runtime.py",
]
