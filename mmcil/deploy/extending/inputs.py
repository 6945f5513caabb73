"""The model and the folders that ``extend`` was given, read and checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmcil.data.folder import Contents, read_folder
from mmcil.data.folder.contents import Sample
from mmcil.data.folder.layout import Layout
from mmcil.data.images import ImageFacts, inspect_image
from mmcil.data.index import inspected, raise_faults
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.errors import InputError
from mmcil.files import digest
from mmcil.scenario import ClassList
from mmcil.scenario.classes import plain_name

FULL_LABELS = ("masks", "objects")
MOST_UNLABELLED = 20_000
"""No recipe trains long enough to profit from more unlabelled images."""


class Image(NamedTuple):
    """An image, and the folder that labels it, if any."""

    sample: Sample
    contents: Contents | None = None

    @property
    def path(self) -> str:
        return self.sample["img_path"]

    @property
    def size(self) -> tuple[int, int]:
        """The image's height and width."""
        return self.sample["height"], self.sample["width"]


def _shown(contents: Contents, samples: Sequence[Sample]) -> dict[str, int]:
    return {contents.names[c]: n for c, n in sorted(contents.image_counts(samples).items())}


def _facts(paths: Sequence[str]) -> list[ImageFacts]:
    faults: list[str] = []
    rows = inspected(inspect_image, [[path] for path in paths], faults)
    raise_faults(faults, "Restore these files, or take them out of the folder.")
    return [ImageFacts(*row) for row in rows]


def _unlabelled_images(folders: Sequence[str | Path], notes: list[str]) -> list[Image]:
    layouts = [Layout(Path(folder).expanduser().absolute()) for folder in folders]
    named = sorted((digest(name), x.path(name)) for x in layouts for name in x.images)
    notes += [note for layout in layouts for note in layout.describe_unread()]
    if len(named) > MOST_UNLABELLED:
        notes.append(f"{MOST_UNLABELLED:,} of the {len(named):,} unlabelled images are used.")
    paths = [path for _, path in named[:MOST_UNLABELLED]]
    return [
        Image(dict(img_path=path, width=facts.width, height=facts.height))
        for path, facts in zip(paths, _facts(paths), strict=True)
    ]


@dataclass
class Inputs:
    """The model and folders. Classes are matched by name, and new ids follow the model's.

    Attributes:
        new: The folder's classes that the model lacks.
        known: The folder's classes that the model already has.
        train, held_out: The folder's images. None are held out if all its classes are rare.
        others: The images of ``--old`` and ``--unlabelled``, sorted by checksum.
        scored: The images of ``--val``.
        notes: Messages about data that was skipped or repaired.
    """

    trained: PretrainedModel
    contents: Contents
    old: list[Contents]
    unlabelled: list[Image]
    val: Contents | None
    notes: list[str]

    @classmethod
    def read(
        cls,
        trained: PretrainedModel,
        folder: str | Path,
        old: Sequence[str | Path],
        unlabelled: Sequence[str | Path],
        val: str | Path | None,
    ) -> "Inputs":
        """Read and check every file."""
        need = trained.label_need()
        contents, *earlier = labelled = [read_folder(path, need) for path in (folder, *old)]
        scored = None if val is None else read_folder(val, need)
        notes = [note for own in (trained, *labelled, scored) if own for note in own.notes]
        return cls(trained, contents, earlier, _unlabelled_images(unlabelled, notes), scored, notes)

    def __post_init__(self) -> None:
        self.old_ids = ClassList(dict(enumerate(self.trained.classes)))
        self.train = [Image(sample, self.contents) for sample in self.contents.split("train")]
        self.held_out = [Image(sample, self.contents) for sample in self.contents.split("val")]
        self.shown = _shown(self.contents, [image.sample for image in self.train])
        self.new = [name for name in self.shown if self.old_ids.get(name) is None]
        self.known = [name for name in self.shown if name not in self.new]
        self.scored = []
        if self.val is not None:
            self.scored = [Image(sample, self.val) for sample in self.val.split(self.val_split)]
        self._check()
        names = {plain_name(name): name for name in (*self.trained.classes, *self.new)}
        for contents in filter(None, (self.contents, *self.old, self.val)):
            for name in _shown(contents, contents.samples):
                names.setdefault(plain_name(name), name)
        self.classes = list(names.values())
        self.others = self._other_images()

    def _check(self) -> None:
        root, weak = self.contents.root, self.contents.kind not in FULL_LABELS
        if not self.shown:
            raise InputError(f"The training images of {root} label no class. Check its splits.")
        if weak and not self.new:
            raise InputError(
                f"{root} labels no class that the model lacks, and {self.contents.kind} cannot "
                "improve a known one. Give masks."
            )
        if weak and (self.old or self.unlabelled):
            raise InputError(
                f"--old and --unlabelled need full labels in {root}, which holds "
                f"{self.contents.kind}. Leave them out."
            )
        if self.contents.background is None and not self.known:
            raise InputError(
                f"{root} has no background, so it calls every pixel new. In its "
                "class list, name the value of everything else background."
            )
        for option, contents in (("--val", self.val), *(("--old", own) for own in self.old)):
            if contents is not None and contents.kind not in FULL_LABELS:
                raise InputError(
                    f"{option} {contents.root} holds {contents.kind}. Give full labels."
                )
        for contents in self.old:
            names = list(_shown(contents, contents.samples))
            strange = [n for n in names if self.old_ids.get(n) is None and n not in self.new]
            if len(strange) == len(names):
                raise InputError(
                    f"--old {contents.root} labels none of the model's classes: it has "
                    f"{', '.join(names)}. Name its classes as the model does."
                )
            if strange:
                self.notes.append(
                    f"Not learned: {', '.join(strange)}, which only {contents.root} has."
                )

    def _other_images(self) -> list[Image]:
        """Return the ``--old`` and ``--unlabelled`` images, without copies of any given image."""
        earlier = [Image(sample, contents) for contents in self.old for sample in contents.samples]
        if not earlier and not self.unlabelled:
            return []
        groups = [*self.held_out, *self.scored], earlier, self.train, self.unlabelled
        facts = [_facts([image.path for image in group]) for group in groups]
        taken, kept = set(facts[0]), {}
        for group, own in zip(groups[1:], facts[1:], strict=True):
            for image, key in zip(group, own, strict=True):
                if key not in taken and group is not self.train:
                    kept[key] = image
                taken.add(key)
        if repeated := len(earlier) + len(self.unlabelled) - len(kept):
            self.notes.append(
                f"{repeated} images of --old and --unlabelled are copies of others that were "
                "given, and are left out."
            )
        return [kept[key] for key in sorted(kept, key=lambda facts: facts.checksum)]

    @property
    def val_split(self) -> str:
        """The split of ``--val`` that is scored."""
        assert self.val is not None
        return "val" if any(sample["split"] != "train" for sample in self.val.samples) else "all"

    @property
    def labels(self) -> str:
        """The folder's kind of labels: masks, points, scribbles, tags or objects."""
        painted = self.contents.kind == "objects" and self.trained.scope == "mmseg"
        return "masks" if painted else self.contents.kind

    @property
    def compared(self) -> list[Image]:
        """The folder's images on which the two models are compared."""
        return self.held_out or self.train

    @property
    def old_labels(self) -> range:
        """The labels of the model's classes, without background."""
        return range(self.trained.background() is not None, len(self.trained.classes))

    @property
    def new_labels(self) -> range:
        """The labels of the new classes."""
        return range(len(self.trained.classes), len(self.trained.classes) + len(self.new))

    @property
    def taught_labels(self) -> list[int]:
        """The labels of all the classes that the folder teaches, known and new."""
        return [*self.old_ids.find_all(self.known, "the folder"), *self.new_labels]

    def labelled_by(self, contents: Contents | None) -> set[int]:
        """Return the old classes that a folder labels somewhere, and so presumably everywhere."""
        if contents is None or contents.kind not in FULL_LABELS:
            return set()
        named = set(map(self.old_ids.get, _shown(contents, contents.samples)))
        return {label for label in self.old_labels if label in named}

    def identity(self) -> dict[str, str]:
        """Return a hash of each input's content, for a resumed run to match."""

        def content(images: Sequence[Image]) -> str:
            facts = _facts([image.path for image in images])
            return digest([facts, [image.sample.get("checksum") for image in images]])

        return {
            "the checkpoint": self.trained.fingerprint(),
            "the class names": digest(self.classes),
            "the data folder": content([*self.train, *self.held_out]),
            "--old or --unlabelled": content(self.others),
            "--val": content(self.scored),
        }
