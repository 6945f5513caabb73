# For steps of one or two classes.
_base_ = ["voc07.py"]
later_steps = _base_.parts.short_detection_step
