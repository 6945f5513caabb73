"""The ids in COCO-Stuff's raw pixel maps, and COCO's category ids."""

FIRST_STUFF, RAW_CLASSES = 91, 182
NEVER_LABELLED = (11, 25, 28, 29, 44, 65, 67, 68, 70, 82, 90)
RAW_IDS = [value for value in range(RAW_CLASSES) if value not in NEVER_LABELLED]
# A thing's value in the maps is one less than its category id.
THING_IDS = [value + 1 for value in RAW_IDS if value < FIRST_STUFF]
VOC_TO_COCO = [0, 5, 2, 16, 9, 44, 6, 3, 17, 62, 21, 67, 18, 19, 4, 1, 64, 20, 63, 7, 72]
