"""Finders: functions that predict the folder's classes in images not labelled for them."""

from functools import cached_property
from typing import Any

import numpy as np

from mmcil.deploy.extending.completion import Completion, Finder, spread
from mmcil.deploy.extending.inputs import FULL_LABELS, Image
from mmcil.deploy.extending.labeller.features import FeatureStore
from mmcil.deploy.extending.labeller.ridge import REFITS, Labeller
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.task.base import Settings
from mmcil.errors import InputError
from mmcil.labels import IGNORED
from mmcil.report.means import mean

MOST_FITTED = 1000
"""The most images that the labeller is fitted to. A linear model gains nothing from more."""


def finder_score(completion: Completion, find: Finder) -> float:
    """Return the mean IoU of the areas that a finder marks in the folder's held-out images.

    Areas serve for boxes too: what matters most is which images and places hold no new object.
    """
    kind, taught = completion.kind, completion.inputs.taught_labels
    areas = np.zeros((len(taught), 2), int)
    for image in completion.compared:
        both = completion.own_labels(image), kind.only(find(image), taught)
        truth, found = (kind.as_map(labels, *image.size) for labels in both)
        for row, label in zip(areas, taught, strict=True):
            true, marked = truth == label, (found == label) & (truth != IGNORED)
            row += (true & marked).sum(), (true | marked).sum()
    return mean(100 * shared / union for shared, union in areas.tolist() if union) or 0.0


def model_finder(completion: Completion, trained: PretrainedModel) -> Finder:
    """Return a finder that takes an extended model's own predictions.

    In an image with weak labels, it keeps only the classes that the labels name.
    """
    kind, inputs, network = completion.kind, completion.inputs, trained.fast_network()

    def find(image: Image) -> Any:
        classes = set(inputs.taught_labels)
        if image.contents is inputs.contents and inputs.contents.kind not in FULL_LABELS:
            named = (inputs.contents.names[c] for c in inputs.contents.image_counts([image.sample]))
            classes = {*inputs.new_labels} & {*map(kind.ids.get, named)}
        return kind.only(kind.predict(network, image.path, mirrored=True), classes)

    return find


class LabellerFinder:
    """A finder that uses the ridge labeller, which it fits on first use."""

    def __init__(self, completion: Completion) -> None:
        self.inputs, self.kind = completion.inputs, completion.kind
        self.completion, self.progress = completion, completion.progress
        self.store = FeatureStore()
        self.fitted = spread(self.inputs.train, MOST_FITTED)
        self.paths = [x.path for x in (*self.fitted, *completion.compared, *self.inputs.others)]

    def work(self) -> dict[str, float]:
        """Return how many images' features must be computed, and how often stored ones are read."""
        missing = sum(not self.store.holds(path) for path in dict.fromkeys(self.paths))
        return {"features": missing, "stored features": (REFITS + 1) * len(self.inputs.others)}

    def _stored_features(self, path: str) -> Any:
        features = self.store(path)
        self.progress.advance("stored features")
        return features

    @cached_property
    def _labeller(self) -> Labeller:
        self.progress.begin("fitting the labeller")
        missing = [path for path in dict.fromkeys(self.paths) if not self.store.holds(path)]
        for path in self.progress.over(missing, "features"):
            self.store(path)
        labeller = Labeller(self.inputs.taught_labels, self._stored_features)
        labelled = (
            (x.path, self.kind.as_map(self.kind.read(self.inputs.contents, x.sample), *x.size))
            for x in self.fitted
        )
        labeller.fit(labelled, [image.path for image in self.inputs.others])
        return labeller

    def __call__(self, image: Image) -> Any:
        return self.kind.from_map(self._labeller(image.path, *image.size))

    def trial(self) -> Settings:
        """Return the labeller's held-out ``score``, or the ``fault`` that kept it from loading."""
        try:
            if not all(map(self.store.holds, self.paths)):
                _ = self.store.network
        except InputError as error:
            self.progress.left["features"] = self.progress.left["stored features"] = 0
            return dict(score=None, fault=str(error).partition(". ")[0])
        return dict(score=finder_score(self.completion, self), fault=None)
