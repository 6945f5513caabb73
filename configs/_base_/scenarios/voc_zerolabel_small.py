# The zero-label protocol with small crops and a short schedule, chosen on the validation classes.
_base_ = ["voc_zerolabel.py"]
embeddings = "hf://sentence-transformers/all-MiniLM-L6-v2"
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=_base_.parts.random_square_160))
val_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.parts.centre_square_160))
train_cfg = dict(max_iters=400)
optim_wrapper = dict(_base_.parts.small_optimiser, _delete_=True)
later_steps = dict(
    model=dict(frozen_statistics=["backbone"]),
    train_cfg=dict(max_iters=50),
    optim_wrapper=dict(optimizer=dict(lr=0.002)),
)
