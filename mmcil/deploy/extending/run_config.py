"""Turns ``extend``'s inputs and a recipe into the config of an ordinary run."""

import copy
from pathlib import Path

from mmengine import Config

from mmcil.data.pictures import filled_palette
from mmcil.deploy.extending.completion import SHOWN, TRAIN
from mmcil.deploy.extending.inputs import Inputs
from mmcil.deploy.extending.labels.kind import ANY_OLD_CLASS
from mmcil.deploy.extending.recipes import Recipe
from mmcil.deploy.pretrained import WEIGHTS_FILE
from mmcil.engine.config.loading import overlaid, read_config
from mmcil.engine.config.stock import as_list, nested_dicts
from mmcil.engine.task.base import Settings
from mmcil.install import shipped

GIVEN = "given"
RUNTIMES = {"mmseg": "seg_runtime.py", "mmdet": "det_runtime.py"}
KEEP_EMPTY_IMAGES = {
    "RandomCrop": dict(allow_negative_crop=True),
    "FilterAnnotations": dict(keep_empty=False),
}
"""Arguments that stop mmdet's transforms from rejecting an image without objects."""


def _train_pipeline(inputs: Inputs) -> list[Settings]:
    pipeline = copy.deepcopy(inputs.trained.train_pipeline)
    for transform in nested_dicts(pipeline) if inputs.trained.scope == "mmdet" else ():
        transform.update(KEEP_EMPTY_IMAGES.get(transform.get("type", ""), {}))
    return pipeline


def _loaders(inputs: Inputs, completed: Path | None) -> Settings:
    trained, classes = inputs.trained, [*inputs.classes, ANY_OLD_CLASS]
    colours = [*trained.palette, *[None] * (len(classes) - len(trained.palette))]
    metainfo = dict(classes=classes, palette=filled_palette(colours, False))

    def dataset(root: Path, background: str | None, **keys: str) -> Settings:
        means = {"background": background or ANY_OLD_CLASS} if trained.scope == "mmseg" else {}
        return dict(type="FolderDataset", data_root=str(root), metainfo=metainfo, **means, **keys)

    train = scored = dataset(inputs.contents.root, None, split="train")
    if completed is not None and (completed / TRAIN).exists():
        train = dataset(completed, None, listing=TRAIN)
    if inputs.val is not None:
        scored = dataset(inputs.val.root, trained.background(), split=inputs.val_split)
    elif completed is not None:
        scored = dataset(completed, trained.background(), listing=SHOWN)
    *reading, pack = trained.test_pipeline
    scoring = [*reading, dict(type="LoadAnnotations"), pack]
    return dict(
        train_dataloader=dict(dataset=dict(train, pipeline=_train_pipeline(inputs))),
        val_dataloader=dict(batch_size=1, dataset=dict(scored, pipeline=scoring)),
    )


def _scenario(inputs: Inputs) -> Settings:
    trained = inputs.trained
    labelled = set().union(*map(inputs.labelled_by, (inputs.contents, *inputs.old)))
    marked = inputs.known if inputs.labels in ("points", "scribbles") else []
    estimated = "some held-out images, with predictions in place of the missing labels"
    return dict(
        kind="extension",
        dataset=inputs.contents.root.name,
        steps=[[trained.classes[c] for c in inputs.old_labels], inputs.new],
        background=trained.background(),
        labels="masks" if inputs.labels == "objects" else inputs.labels,
        labelled_old=[trained.classes[c] for c in sorted(labelled)] + marked,
        origin=trained.fingerprint(),
        scored_on="validation images" if inputs.val else estimated,
        from_smoke=trained.smoke,
    )


def run_config(inputs: Inputs, recipe: Recipe, work_dir: Path, completed: Path | None) -> Config:
    """Return a config that reads the given model from the work folder.

    Args:
        inputs: The model and the folders.
        recipe: The method.
        work_dir: The run's folder.
        completed: The folder of completed labels. Without it the config can only be checked.
    """
    trained, own = inputs.trained, copy.deepcopy(recipe.settings)
    runtime = read_config(shipped("configs") / "_base_" / RUNTIMES[trained.scope]).to_dict()
    runtime.pop("tta_pipeline", None)
    runtime["env_cfg"].pop("cudnn_benchmark", None)  # The user's images may vary in size.
    imports = [*runtime["custom_imports"]["imports"], *trained.needed_imports()]
    imports += as_list(own.pop("custom_imports", {}).get("imports"))
    settings = {
        **runtime,
        "custom_imports": dict(imports=list(dict.fromkeys(imports))),
        "scenario": _scenario(inputs),
        "model": trained.model,
        "load_from": str(work_dir / GIVEN / WEIGHTS_FILE),
        "test_pipeline": trained.test_pipeline,
        **_loaders(inputs, completed),
    }
    if classifier := trained.model.get("classifier"):
        settings["method"] = dict(classifier=classifier)
    return Config(overlaid(settings, own))
