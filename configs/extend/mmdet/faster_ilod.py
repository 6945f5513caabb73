_base_ = ["_schedule.py", "../../_base_/methods/detection/faster_ilod.py"]
method = dict(normalisation="frozen")
