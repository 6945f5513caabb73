_base_ = ["detection_recipe.py"]
scenario = dict(dataset="voc07", published=dict(train_images=5011, val_images=4952))
data_root = "data/VOCdevkit/VOC2007"
train_dataloader = dict(dataset=_base_.parts.voc07_train)
val_dataloader = dict(dataset=_base_.parts.voc07_val)
