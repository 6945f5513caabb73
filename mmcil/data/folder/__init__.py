"""A user's own labelled folder, in any common format. Imports no torch."""

from mmcil.data.folder.contents import Contents, read_labels
from mmcil.data.folder.reader import read_folder

__all__ = ["Contents", "read_folder", "read_labels"]
