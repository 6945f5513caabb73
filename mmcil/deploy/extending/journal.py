"""Remembers the result of each piece of preparation, so that a resumed run does not repeat it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmcil.engine.training.distributed import on_main_process
from mmcil.files import FORMAT, read_record, write_json

PREPARED = "prepared"


class Journal:
    """Caches named JSON values in a work folder. Only rank 0 computes and writes them."""

    def __init__(self, work_dir: Path) -> None:
        self.folder = work_dir / PREPARED

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def has(self, name: str) -> bool:
        """Return, to every process, whether an entry has been written."""
        return on_main_process(self._path(name).exists)

    def entry(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return an entry to every process, computing it if there is none."""

        def read() -> Any:
            if not self._path(name).exists():
                write_json(self._path(name), {"format": FORMAT, "value": compute()}, indent=None)
            return read_record(self._path(name))["value"]

        return on_main_process(read)
