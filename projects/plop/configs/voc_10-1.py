_base_ = ["voc_15-5.py"]
scenario = dict(task="10-1")
later_steps = dict(train_cfg=dict(max_epochs=10))
