"""Finding, checking and unpacking archives."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from torchvision.datasets.utils import calculate_md5, download_url

from mmcil.errors import InputError

MD5_LENGTH = 32

Paths = Sequence[str | Path]


class Archive(NamedTuple):
    """A published file, with its address and its MD5 or SHA-256 checksum where those are known."""

    url: str | None
    name: str
    checksum: str | None

    def matches(self, path: Path) -> bool:
        """Return whether a file has the checksum."""
        if self.checksum is None or len(self.checksum) == MD5_LENGTH:
            return self.checksum is not None and calculate_md5(path) == self.checksum
        return hashlib.sha256(path.read_bytes()).hexdigest() == self.checksum


def _find_given(archive: Archive, given: Paths) -> Path | None:
    """Find the archive among the user's files and folders, by name or else by checksum."""
    paths = [Path(path).expanduser() for path in given]
    for path in paths:
        if not path.exists():
            raise InputError(f"--archives {path} does not exist. Check the path.")
    files = [path / archive.name if path.is_dir() else path for path in paths]
    files = [path for path in files if path.is_file()]
    named = (path for path in files if path.name.casefold() == archive.name.casefold())
    renamed = (path for path in files if archive.matches(path))
    return next(named, None) or next(renamed, None)


def obtain(archive: Archive, downloads: Path, given: Paths, verify: bool) -> Path:
    """Return the archive on disk, downloading it unless the user or an earlier call has."""
    path = _find_given(archive, given) or downloads / archive.name
    if not path.exists():
        if archive.url is None:
            raise InputError(
                f"{archive.name} has no lasting address. docs/data.md says where to find it. "
                "Give it with --archives."
            )
        partial = downloads / f"{archive.name}.partial"
        partial.unlink(missing_ok=True)
        print(f"Downloading {archive.url}", flush=True)
        try:
            download_url(archive.url, downloads, partial.name)
        except (OSError, HTTPException) as error:
            raise InputError(
                f"Cannot download {archive.url} ({error}). "
                f"Fetch {archive.name} another way, and give it with --archives."
            ) from error
        partial.rename(path)
    if verify and archive.checksum and not archive.matches(path):
        raise InputError(
            f"{path} does not have the published checksum {archive.checksum}. "
            "Delete it and try again, or add --no-verify if it was repacked on purpose."
        )
    return path


def members(path: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield each regular file of a zip or tar archive, in one pass. Links are left out."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                for entry in zipped.infolist():
                    if not entry.is_dir():
                        yield PurePosixPath(entry.filename), zipped.read(entry)
        else:
            with tarfile.open(path) as tarred:
                for member in tarred:
                    if member.isfile() and (file := tarred.extractfile(member)):
                        yield PurePosixPath(member.name), file.read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from error


def unpack(path: Path, inner_folder: str, target: Path) -> None:
    """Write the files under the archive's ``inner_folder`` to ``target``."""
    print(f"Unpacking {path}", flush=True)
    for name, content in members(path):
        if inner_folder in name.parts[:-1] and ".." not in name.parts:
            destination = target.joinpath(*name.parts[name.parts.index(inner_folder) + 1 :])
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_bytes(content)
    if not any(target.iterdir()):
        raise InputError(f"{path} holds no {inner_folder} folder. Give the published archive.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the name ``folder`` only once it is complete."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    partial.rename(folder)


def unpack_if_missing(
    folder: Path, parts: Sequence[Archive], downloads: Path, given: Paths, verify: bool
) -> None:
    """Create ``folder``, unless it exists, from the folder of the same name in each archive."""
    if not folder.exists():
        paths = [obtain(part, downloads, given, verify) for part in parts]
        with new_folder(folder) as partial:
            for path in paths:
                unpack(path, folder.name, partial)


def check_counts(root: Path, found: Mapping[str, int], published: Mapping[str, int]) -> None:
    """Refuse a data set whose splits do not have the published sizes."""
    wrong = [
        f"{n} {split} images, not {published[split]}"
        for split, n in found.items()
        if n != published[split]
    ]
    if wrong:
        raise InputError(
            f"{root} has {'; '.join(wrong)}. Move it away and prepare it again, "
            "or add --no-verify to use it as it is."
        )
