_base_ = ["../../../configs/extend/mmseg/_schedule.py", "_method.py"]
custom_imports = dict(imports=["mmcil.projects.plop"])
method = dict(normalisation="frozen")
