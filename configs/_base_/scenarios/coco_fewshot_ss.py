_base_ = ["few_shot_recipe.py"]
scenario = dict(
    dataset="coco", interleaved=True, published=dict(train_images=118287, val_images=5000)
)
data_root = "data/coco_stuff"
train_dataloader = dict(dataset=_base_.parts.coco_things_train)
val_dataloader = dict(dataset=_base_.parts.coco_things_val)
embeddings = "data/embeddings/cocostuff.npz"
train_cfg = dict(max_epochs=20)
later_steps = dict(train_cfg=dict(max_iters=2000))
