_base_ = ["../../../configs/_base_/extend/mmdet/_mma.py"]
custom_imports = dict(imports=["mmcil.projects.ewf"])
method = dict(name="ewf", hooks=dict(fusion=dict(type="WeightFusionHook")))
