_base_ = ["published_recipe.py"]
scenario = dict(
    dataset="voc",
    setting="overlapped",
    void="background",  # As in the authors' loader.
    published=_base_.parts.voc_counts,
)
data_root = "data/VOCdevkit/VOC2012"
train_dataloader = dict(dataset=_base_.parts.voc_train)
val_dataloader = dict(dataset=_base_.parts.voc_val)
