_base_ = ["zero_label_recipe.py"]
scenario = dict(
    dataset="voc",
    unseen=["pottedplant", "sheep", "sofa", "train", "tvmonitor"],
    validation=["horse", "motorbike", "person"],
    published=_base_.parts.voc_counts,
)
data_root = "data/VOCdevkit/VOC2012"
train_dataloader = dict(dataset=_base_.parts.voc_train)
val_dataloader = dict(dataset=_base_.parts.voc_val)
embeddings = "data/embeddings/voc.npz"
