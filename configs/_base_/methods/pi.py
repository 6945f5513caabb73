_base_ = ["importance_base.py"]
method = dict(name="pi", hooks=dict(penalty=dict(type="PIHook", loss_weight=500)))
