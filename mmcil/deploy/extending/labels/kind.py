"""What ``extend`` needs to do with one image's labels, whether they are a mask or boxes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import cv2
import numpy as np

from mmcil.data.folder import Contents
from mmcil.data.folder.contents import Sample
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.report.means import Score
from mmcil.scenario import ClassList

Labels = TypeVar("Labels")
ANY_OLD_CLASS = "(any old class)"
"""The class name that a data set gives to pixels without a label."""


class Drawn(NamedTuple):
    """An ellipse of one class, with its centre and radii as ``(x, y)``."""

    label: int
    centre: tuple[int, int]
    radii: np.ndarray

    def paint(self, labels: np.ndarray, value: int, scale: float = 1) -> np.ndarray:
        """Fill the ellipse, enlarged by ``scale``, in a map, and return the map."""
        radii = (scale * self.radii).astype(int).tolist()
        return cv2.ellipse(labels, self.centre, radii, 0, 0, 360, value, cv2.FILLED)


class LabelKind(ABC, Generic[Labels]):
    """Operations on one image's labels. ``classes`` lists old classes, new ones, then any others.

    A *map* is an ``(H, W)`` array of indices into ``classes``. It is ``UNLABELLED`` where none of
    the labelled classes is present, and ``IGNORED`` where that is unknown.

    Attributes:
        metric: The name of what :meth:`scores` returns.
    """

    metric: str

    def __init__(self, trained: PretrainedModel, classes: Sequence[str]) -> None:
        self.trained, self.classes = trained, list(classes)
        self.ids = ClassList(dict(enumerate(classes)))
        self.old_classes = len(trained.classes)
        self.load = trained.loader()

    @abstractmethod
    def read(self, contents: Contents, sample: Sample) -> Labels:
        """Return the labels that a folder gives an image."""

    @abstractmethod
    def predict(self, network: Any, path: str, mirrored: bool = False) -> Labels:
        """Return a network's labels. With ``mirrored``, it sees the image's mirror image."""

    @abstractmethod
    def only(self, labels: Labels, classes: Collection[int]) -> Labels:
        """Keep the labels of ``classes``, and drop predictions of low confidence."""

    @abstractmethod
    def merged(self, first: Labels, second: Labels) -> Labels:
        """Add ``second`` wherever ``first`` has no label."""

    @abstractmethod
    def shown(self, labels: Labels) -> set[int]:
        """Return the classes that are clearly present."""

    @abstractmethod
    def as_map(self, labels: Labels, height: int, width: int) -> np.ndarray:
        """Return the map that the labeller is fitted to."""

    @abstractmethod
    def from_map(self, found: np.ndarray) -> Labels:
        """Convert a map that the labeller predicted to labels."""

    @abstractmethod
    def can_train(self, labels: Labels) -> bool:
        """Return whether training can ignore the uncertain parts of these labels."""

    @abstractmethod
    def stored(self, labels: Labels, stem: Path) -> Sample:
        """Return the keys of a data info that hold the labels, writing any file beside ``stem``."""

    @abstractmethod
    def loaded(self, sample: Sample) -> Labels:
        """Undo :meth:`stored`."""

    @abstractmethod
    def listed_names(self) -> tuple[list[str], int]:
        """Return the class names by stored id, and the id that means unlabelled."""

    @abstractmethod
    def tally(self, truth: Labels, predicted: Labels, excuse_new: bool) -> Any:
        """Compare one image's prediction with its ground truth, as input for :meth:`scores`.

        With ``excuse_new``, taking a new object for an old class does not count against that class.
        """

    @abstractmethod
    def scores(self, tallies: Sequence[Any]) -> list[Score]:
        """Return each class's score in percent, or None if the images do not show it."""

    def floods(self, tallies: Sequence[Any], classes: Collection[int]) -> bool:
        """Return whether some classes are marked almost anywhere, which can score by chance."""
        return False

    @abstractmethod
    def drawn(self, objects: Sequence[Drawn], side: int) -> Any:
        """Return a training data sample with these objects in a square image."""
