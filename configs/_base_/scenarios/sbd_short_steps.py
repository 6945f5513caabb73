# For steps of one or two classes.
_base_ = ["sbd.py"]
later_steps = _base_.parts.short_detection_step
