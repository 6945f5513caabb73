"""Point and scribble labels. They have no published checksums, and are checked at training."""

from pathlib import Path

from mmcil.errors import InputError
from mmcil.prepare.archives import Archive, Paths, members, new_folder, obtain

CLICK_FILE = "pascal2012_trainval_main.json"
POINTS = Archive(None, "whats_the_point.zip", None)
SCRIBBLES = Archive(
    "https://www.dropbox.com/s/9vh3kvtd742red8/scribble_annotation.zip?dl=1",
    "scribble_annotation.zip",
    None,
)
ADE_POINTS = Archive(None, "ade_points.zip", None)


def _collect(archive: Archive, pattern: str, folder: Path, out: str | Path, given: Paths) -> Path:
    """Put the archive's files that match a pattern side by side in a new folder."""
    if not folder.exists():
        # There is no checksum to match, so a single given file is accepted under any name.
        lone = len(given) == 1 and Path(given[0]).is_file()
        path = Path(given[0]) if lone else obtain(archive, Path(out) / "downloads", given, False)
        files = [(path, path.read_bytes())] if path.match(pattern) else members(path)
        with new_folder(folder) as partial:
            for name, content in files:
                if name.match(pattern) and not name.name.startswith("."):
                    (partial / name.name).write_bytes(content)
            if not any(partial.iterdir()):
                raise InputError(f"{path} holds no {pattern}. Give the published archive.")
    return folder


def prepare_points(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Put What's the Point's clicks in ``out/whats_the_point``, and return their file."""
    return _collect(POINTS, CLICK_FILE, Path(out) / "whats_the_point", out, archives) / CLICK_FILE


def prepare_scribbles(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/scribblesup/pascal_2012``, and return it."""
    folder = Path(out) / "scribblesup" / "pascal_2012"
    return _collect(SCRIBBLES, "pascal_2012/*.xml", folder, out, archives)


def prepare_ade_points(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``out/ade_points``, with one map per training image, and return it."""
    return _collect(ADE_POINTS, "ADE_train_*", Path(out) / "ade_points", out, archives)
