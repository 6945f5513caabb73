"""Matches a user's folder to a data set config's classes, by name."""

from collections.abc import Mapping
from typing import Any

from mmcil.data.folder import Contents
from mmcil.data.pictures import filled_palette
from mmcil.errors import InputError
from mmcil.scenario import ClassList


def matched_classes(
    contents: Contents,
    metainfo: Mapping[str, Any] | None,
    first: int,
    background: str | None = None,
) -> tuple[dict[str, Any], dict[int, int]]:
    """Return a metainfo, and each of the folder's ids as a position in its classes.

    Args:
        contents: The folder.
        metainfo: Gives the ``classes`` to match. By default, the folder's own are used.
        first: The first of the folder's ids to take.
        background: The class name for the folder's background. By default, ``background``.
    """
    names = dict(list(enumerate(contents.names))[first:])
    if contents.background in names:
        names[contents.background] = background or "background"
    colours = [contents.colours.get(class_id) for class_id in names]
    palette = filled_palette(colours, first == contents.background)
    own: dict[str, Any] = dict(classes=[*names.values()], palette=palette)
    metainfo = dict(metainfo) if metainfo and metainfo.get("classes") else own
    classes = ClassList(dict(enumerate(metainfo["classes"])))
    positions = {class_id: classes.get(name) for class_id, name in names.items()}
    used = {class_id for sample in contents.samples for class_id in sample["counts"]}
    if unknown := [names[c] for c in names if positions[c] is None and c in used]:
        raise InputError(f"{contents.root} labels {unknown[0]!r}. Add it to metainfo.classes.")
    return metainfo, {c: position for c, position in positions.items() if position is not None}
