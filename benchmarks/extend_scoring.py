"""Scores a model through the toolboxes' own inference functions, on whole images."""

import mmcil.compat  # noqa: F401  # isort: skip
import numpy as np
from mmdet.apis import inference_detector, init_detector
from mmdet.evaluation import eval_map
from mmseg.apis import inference_model, init_model

from mmcil.data.folder import read_labels


def segmentor_scores(folder, source, samples, void=()):
    """Return IoU by class name. Objects of classes that the model lacks count against it."""
    model = init_model(str(folder / "config.py"), str(folder / "model.pth"), "cpu")
    confusion = np.zeros(256 * 256, int)
    for sample in samples:
        predicted = inference_model(model, sample["img_path"]).pred_sem_seg.data[0].numpy()
        cells = read_labels(sample).astype(int) * 256 + predicted
        confusion += np.bincount(cells.ravel(), minlength=len(confusion))
    confusion = confusion.reshape(256, 256)
    confusion[[255, *map(source.names.index, void)]] = 0
    scores = {}
    for label, name in enumerate(model.dataset_meta["classes"]):
        truth, hits = (
            confusion[source.names.index(name)],
            confusion[source.names.index(name), label],
        )
        scores[name] = 100 * hits / max(truth.sum() + confusion[:, label].sum() - hits, 1)
    return scores


def detector_scores(folder, source, samples, void=()):
    """Return the area under the precision envelope at IoU 0.5, by class name."""
    model = init_detector(str(folder / "config.py"), str(folder / "model.pth"), device="cpu")
    classes, found, truths = list(model.dataset_meta["classes"]), [], []
    for sample in samples:
        own = inference_detector(model, sample["img_path"]).pred_instances.numpy()
        rows = np.column_stack([own.bboxes, own.scores])
        found.append([rows[own.labels == label] for label in range(len(classes))])
        known = [x for x in sample["instances"] if source.names[x["bbox_label"]] in classes]
        truths.append({})
        for suffix, flag in (("", 0), ("_ignore", 1)):
            part = [x for x in known if x["ignore_flag"] == flag]
            labels = [classes.index(source.names[x["bbox_label"]]) for x in part]
            truths[-1][f"bboxes{suffix}"] = np.float32([x["bbox"] for x in part]).reshape(-1, 4)
            truths[-1][f"labels{suffix}"] = np.array(labels, int)
    _, results = eval_map(found, truths, logger="silent", nproc=1, use_legacy_coordinate=True)
    return {name: 100 * float(result["ap"]) for name, result in zip(classes, results, strict=True)}
