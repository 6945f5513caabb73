"""Cityscapes' layout, which has several masks per image and no class list."""

from mmcil.data.folder.class_files import ClassFile
from mmcil.labels import IGNORED
from mmcil.scenario.classes import plain_name

LABEL_IDS = {
    **{7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole"},
    **{19: "traffic light", 20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky"},
    **{24: "person", 25: "rider", 26: "car", 27: "truck", 28: "bus", 31: "train"},
    **{32: "motorcycle", 33: "bicycle"},
}
"""The scored classes, in the order of their train ids."""
LAST_LABEL_ID = 33


def chosen_masks(
    files: list[str], listed: ClassFile
) -> tuple[list[str], ClassFile, dict[int, int]]:
    """Return the masks to read, their classes, and any mapping from mask values to class ids."""
    standard = listed._replace(names=[*LABEL_IDS.values()])
    if masks := [name for name in files if name.lower().endswith("_labeltrainids.png")]:
        return masks, listed if listed.names else standard, {}
    if not (masks := [name for name in files if name.lower().endswith("_labelids.png")]):
        return files, listed, {}
    if listed.names and [*map(plain_name, listed.names)] != standard.names:
        return masks, listed, {}
    ids = {value: class_id for class_id, value in enumerate(LABEL_IDS)}
    return masks, standard, dict.fromkeys(range(LAST_LABEL_ID + 1), IGNORED) | ids
