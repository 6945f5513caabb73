_base_ = ["importance_base.py"]
method = dict(name="rw", hooks=dict(penalty=dict(type="RWHook", loss_weight=100)))
