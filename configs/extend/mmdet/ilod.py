_base_ = ["_schedule.py", "../../_base_/methods/detection/ilod.py"]
method = dict(normalisation="frozen")
