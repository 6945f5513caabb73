"""Writes into a folder that may also hold the user's files.

mmcil replaces or deletes only a file that it wrote and that is unchanged since. A hidden record
in the folder has a line for each, with its checksum.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import IO, Any

from mmcil.errors import InputError
from mmcil.files import FORMAT, published

RECORD = ".mmcil_written"


def _checksum(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum.update(block)
    return checksum.hexdigest()


def numbered(name: str) -> Iterator[str]:
    """Yield ``a.txt``, ``a_2.txt`` and so on."""
    stem, suffix = os.path.splitext(name)
    return (f"{stem}_{number}{suffix}" if number > 1 else name for number in count(1))


def open_to_append(path: Path) -> IO[bytes]:
    """Open a log or a lock, but not through a link."""
    if path.is_symlink() or (path.exists() and path.stat().st_nlink > 1):
        raise InputError(f"{path} is a link, and mmcil writes through none. Remove it.")
    return path.open("ab")


def check_outside(out: str | Path, option: str, inputs: Mapping[str, Iterable[Any]]) -> None:
    """Refuse a destination that is an input or lies in one. ``inputs`` has paths by their name."""
    target = Path(out).expanduser().resolve()
    for name, paths in inputs.items():
        for path in paths:
            if target.is_relative_to(Path(path).expanduser().resolve()):
                raise InputError(f"{option} {out} would write into {name} {path}. Choose another.")


class Output:
    """Writes files, named by relative path, into a folder. Threads and processes may share it.

    Args:
        folder: The destination, which is created on the first write.
        origin: The command or model that writes. Files of another origin are not replaced.
        option: The command-line option that names the folder, for messages.
    """

    def __init__(self, folder: str | Path, origin: str, option: str = "--out") -> None:
        self.folder, self.origin, self.option = Path(folder).expanduser(), origin, option
        # Keep every checksum of a file: it is recorded before the write, which may not finish.
        self._origins: dict[str, dict[str, str]] = defaultdict(dict)
        record = self.folder / RECORD
        for line in record.read_bytes().splitlines() if record.is_file() else ():
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                name = PurePath(entry["name"])
                if entry["format"] == FORMAT and not name.anchor and ".." not in name.parts:
                    self._origins[entry["name"]][entry["sha256"]] = entry["origin"]

    def obstacle(self, name: str) -> str | None:
        """Return why a file may be neither replaced nor deleted, if so."""
        path = self.folder / name
        for part in (PurePath(name), *PurePath(name).parents[:-1]):
            if (inner := self.folder / part).is_symlink():
                return f"{inner} is a link"
        if not (nearest := next(own for own in path.parents if own.exists())).is_dir():
            return f"{nearest} is not a folder"
        if not path.exists():
            return None
        if name not in self._origins or not path.is_file():
            return f"mmcil has no record of writing {path}"
        if (origin := self.origin_of(name)) is None:
            return f"{path} has changed since mmcil wrote it"
        return None if origin == self.origin else f"{path} comes from another model or command"

    def claim(self, names: Iterable[str]) -> None:
        """Refuse, before any work is done, to write files that would replace the user's."""
        for obstacle in filter(None, map(self.obstacle, names)):
            raise InputError(
                f"{obstacle}, so it stays. Move it away, or choose another {self.option}."
            )

    def earlier(self) -> list[str]:
        """Return the names that this origin has written."""
        return [name for name, own in self._origins.items() if self.origin in own.values()]

    def origin_of(self, name: str) -> str | None:
        """Return the origin of a file that mmcil wrote, or None if it is unknown or changed."""
        path = self.folder / name
        known = name in self._origins and path.is_file()
        return self._origins[name].get(_checksum(path)) if known else None

    def adopt(self, name: str, path: Path | None = None) -> None:
        """Record a file that a library has just written here, or that is about to move here."""
        checksum = _checksum(path or self.folder / name)
        if self._origins[name].get(checksum) != self.origin:
            self._origins[name][checksum] = self.origin
            entry = dict(format=FORMAT, name=name, sha256=checksum, origin=self.origin)
            with open_to_append(self.folder / RECORD) as record:
                record.write(f"\n{json.dumps(entry)}".encode())

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, whose content then takes the name in one step."""
        path = self.folder / name
        if not path.is_file() or path.parent.resolve() != (self.folder.resolve() / name).parent:
            self.claim([name])
        with published(path) as partial:
            yield partial
            regular = path.is_file() and not path.is_symlink()
            same = regular and _checksum(path) == _checksum(partial)
            self.claim([] if same else [name])
            self.adopt(name, partial)

    def write(self, name: str, content: bytes | memoryview) -> Path:
        """Write a file, and return its path."""
        with self.writing(name) as partial:
            partial.write_bytes(content)
        return self.folder / name

    def replace(self, files: Mapping[str, bytes | memoryview], stale: Iterable[str]) -> None:
        """Write files that belong together, or none. If any changes, delete ``stale``."""
        paths = {name: self.folder / name for name in files}
        changed = [n for n, p in paths.items() if not p.is_file() or p.read_bytes() != files[n]]
        self.claim(changed)
        self.remove(name for name in stale if changed and name not in files)
        for name, content in files.items():
            self.write(name, content)

    def remove(self, names: Iterable[str]) -> None:
        """Delete files that have become stale, and the folders that this empties."""
        self.claim(names := list(names))
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
            for inner in PurePath(name).parents[:-1]:
                with suppress(OSError):
                    (self.folder / inner).rmdir()

    def clear(self) -> None:
        """Delete what this origin wrote before, and leave what the user has changed."""
        self.remove([name for name in self.earlier() if not self.obstacle(name)])


def write_run_file(path: Path, content: bytes) -> None:
    """Write a file whose name a run relies on. A copy that the user edited is renamed first.

    A run's folder is checked to be free before it starts, so unrecorded files belong to the run.
    """
    output = Output(path.parent, "run", "--work-dir")
    if path.is_symlink() or (path.name in output.earlier() and output.obstacle(path.name)):
        names = map(path.with_name, numbered(f"{path.stem}_edited{path.suffix}"))
        kept = path.rename(next(own for own in names if not os.path.lexists(own)))
        print(f"Note: {path} was changed by hand, and is kept as {kept.name}.", flush=True)
    with published(path) as partial:
        partial.write_bytes(content)
        output.adopt(path.name, partial)
