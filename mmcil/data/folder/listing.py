"""A file that lists images from anywhere, with labels that mmcil has already read and checked."""

from pathlib import Path

from mmcil.data.folder.contents import Contents, Sample
from mmcil.files import FORMAT, read_record, write_json


def write_listing(path: Path, names: list[str], background: int, samples: list[Sample]) -> None:
    """Write data infos, whose ``counts`` only list the ids that are present."""
    content = dict(format=FORMAT, names=names, background=background, samples=samples)
    write_json(path, content, indent=None)


def read_listing(path: Path) -> Contents:
    """Read what :func:`write_listing` wrote."""
    listed = read_record(path)
    samples = listed["samples"]
    kind = "objects" if any("instances" in sample for sample in samples) else "masks"
    return Contents(path.parent, "listing", kind, listed["names"], listed["background"], samples)
