_base_ = ["_schedule.py", "../../_base_/methods/ft.py"]
method = dict(normalisation="frozen")
