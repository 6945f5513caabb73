"""Label values that are not classes."""

IGNORED = 255
"""Void and padding: nothing is known about the pixel."""

UNLABELLED = 254
"""A real pixel that belongs to none of the classes labelled in this step."""

MAX_CLASSES = UNLABELLED
"""Labels are stored as uint8, and the two values above are reserved."""
