_base_ = ["_schedule.py", "../../_base_/methods/lwf.py"]
method = dict(normalisation="frozen")
