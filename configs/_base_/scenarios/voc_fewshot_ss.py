_base_ = ["few_shot_recipe.py"]
scenario = dict(dataset="voc", published=_base_.parts.voc_counts)
data_root = "data/VOCdevkit/VOC2012"
train_dataloader = dict(dataset=_base_.parts.voc_train)
val_dataloader = dict(dataset=_base_.parts.voc_val)
embeddings = "data/embeddings/voc.npz"
