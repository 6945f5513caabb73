_base_ = ["_schedule.py", "../../_base_/methods/ilt.py"]
method = dict(normalisation="frozen")
