_base_ = ["importance_base.py"]
method = dict(name="ewc", hooks=dict(penalty=dict(type="EWCHook", loss_weight=500)))
