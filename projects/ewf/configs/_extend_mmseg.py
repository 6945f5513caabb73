_base_ = ["../../../configs/extend/mmseg/mib.py"]
custom_imports = dict(imports=["mmcil.projects.ewf"])
method = dict(
    name="ewf", hooks=dict(rows=dict(type="FrozenRowsHook"), fusion=dict(type="WeightFusionHook"))
)
