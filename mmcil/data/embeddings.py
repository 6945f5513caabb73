"""One unit vector per class name: from a file, or computed by a text model."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mmcil.errors import InputError, suggest
from mmcil.files import FORMAT, cache_dir, digest, read_record, write_json

HUB_PREFIX = "hf://"
RANDOM = "random"
RANDOM_DIMENSIONS = 32
# Names that benchmarks run together, which a text model would not know.
SPELLED_OUT = {
    "diningtable": "dining table",
    "pottedplant": "potted plant",
    "tvmonitor": "tv monitor",
    "playingfield": "playing field",
}
# Class names that the published VOC vectors spell differently.
OTHER_NAMES = {"tvmonitor": "tv"}


def _lookup_key(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def _read_text(path: Path) -> tuple[list[str], list[Any]]:
    """Read lines of a name and its numbers, as word2vec and GloVe write them."""
    names: list[str] = []
    rows = []
    for line in filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
        found = re.fullmatch(r"(.*?\S)((?:[\s,;]+[-+]?[.\d][-+.\deE]*)+)\s*", line)
        if not found:
            raise ValueError(f"the line {line[:40]!r} is not a name and numbers")
        if names or not found[1].isdecimal():  # word2vec's first line holds two counts.
            names.append(found[1])
            rows.append([float(value) for value in re.split(r"[\s,;]+", found[2])[1:]])
    return names, rows


def _from_file(path: Path, names: Sequence[str]) -> list[Any]:
    try:
        if path.suffix.lower() == ".npz":
            with np.load(path, allow_pickle=False) as content:
                listed, rows = content["names"].tolist(), list(content["vectors"])
        else:
            listed, rows = _read_text(path)
        table = dict(zip(map(_lookup_key, listed), rows, strict=True))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read the embeddings {path}: {error}. Give a .npz file of names and vectors, "
            "a text file, or hf://OWNER/MODEL. `mmcil prepare embeddings` fetches some."
        ) from error
    keys = [key if key in table else OTHER_NAMES.get(key, key) for key in map(_lookup_key, names)]
    for name, key in zip(names, keys, strict=True):
        if key not in table:
            raise InputError(f"{path} has no vector for {name!r}. {suggest(name, listed[:300])}")
    return [table[key] for key in keys]


@cache
def _text_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            f"embeddings={HUB_PREFIX}{name} needs a text model. Run `pip install 'mmcil[text]'`, "
            "or give a file of vectors."
        ) from None
    try:
        return SentenceTransformer(name, device="cpu")
    except Exception as error:  # The client's errors share no base class.
        raise InputError(
            f"Cannot load the text model {name} in embeddings ({type(error).__name__}). "
            "Check the name and the connection, or give a file of vectors."
        ) from error


def _from_text_model(model: str, name: str) -> list[float]:
    """Encode one name alone, so that its vector does not depend on the others."""
    text = SPELLED_OUT.get(name.casefold(), name).replace("_", " ")
    path = cache_dir() / "embeddings" / f"{digest([model, text])}.json"
    with suppress(OSError, InputError):
        return read_record(path)["vector"]
    vector = _text_model(model).encode(text, show_progress_bar=False).tolist()
    with suppress(OSError):
        write_json(path, {"format": FORMAT, "vector": vector}, indent=None)
    return vector


def class_vectors(source: str, names: Sequence[str]) -> np.ndarray:
    """Return ``(C, E)`` unit vectors.

    Args:
        source: A ``.npz`` or text file, ``hf://OWNER/MODEL``, or ``random`` for a smoke run.
        names: The classes. They match in any letter case, with or without spaces.
    """
    if source == RANDOM:
        seeds = [int(digest(name), 16) for name in names]
        rows: list[Any] = [np.random.default_rng(s).normal(size=RANDOM_DIMENSIONS) for s in seeds]
    elif source.startswith(HUB_PREFIX):
        rows = [_from_text_model(source.removeprefix(HUB_PREFIX), name) for name in names]
    else:
        rows = _from_file(Path(source).expanduser(), names)
    for name, row in zip(names, rows, strict=True):
        if len(row) != len(rows[0]):
            raise InputError(
                f"In {source}, {name!r} has {len(row)} numbers and {names[0]!r} has "
                f"{len(rows[0])}. Give vectors of one length."
            )
        if not 0 < np.linalg.norm(row) < np.inf:
            raise InputError(f"In {source}, the vector of {name!r} is zero or not finite. Mend it.")
    vectors = np.array(rows, np.float64)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
