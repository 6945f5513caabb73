_base_ = ["../../../configs/extend/mmdet/_mma.py"]
custom_imports = dict(imports=["mmcil.projects.ewf"])
method = dict(name="ewf", hooks=dict(fusion=dict(type="WeightFusionHook")))
