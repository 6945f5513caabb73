"""The word vectors that SPNet's authors published for VOC and COCO-Stuff."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

import mmcil.compat  # noqa: F401  (must precede mmseg)
from mmcil.data.formats.coco_ids import RAW_IDS
from mmcil.errors import InputError
from mmcil.output import Output
from mmcil.prepare.archives import Archive, Paths, obtain

FOLDER = (
    "https://raw.githubusercontent.com/subhc/SPNet/292ff5ac4944fa9ed98c8cdb42835dc7952aebf8/"
    "data/datasets"
)
CHECKSUMS = {
    ("voc12", "fasttext"): "df530d657b2674a72078bbe589831813c0a4b8db919e4f254e20bd7b91f81b36",
    ("voc12", "word2vec"): "51ee0a46065bd6bb1b9196c94e9309be93b95329232422e9bcff296ce1155b11",
    ("cocostuff", "fasttext"): "5f82b621af42a3a16327bbc16271b73dbd40fa6a746ee7aeb38659309a747e64",
    ("cocostuff", "word2vec"): "cc72c3ec0252fdbb75b1c6c28fff45f2894a673024f3fb6ca92a47458da26b4b",
}
FILES = {
    (data, kind): Archive(
        f"{FOLDER}/{data}/word_vectors/{kind}.pkl", f"{data}_{kind}.pkl", checksum
    )
    for (data, kind), checksum in CHECKSUMS.items()
}


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        builders = {
            "_reconstruct": np.zeros(0).__reduce__()[0],
            "ndarray": np.ndarray,
            "dtype": np.dtype,
        }
        if module.partition(".")[0] != "numpy" or name not in builders:
            raise pickle.UnpicklingError(f"loading it would run {module}.{name}")
        return builders[name]


def _read(path: Path) -> np.ndarray:
    try:
        unpickler = _ArrayUnpickler(io.BytesIO(path.read_bytes()), encoding="latin1")
        return np.array(unpickler.load(), float)
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError) as error:
        raise InputError(f"{path} was refused: {error}. Give the published file.") from error


def prepare_embeddings(out: str | Path, archives: Paths = (), verify: bool = True) -> Path:
    """Create ``voc.npz`` and ``cocostuff.npz`` in ``out/embeddings``: fastText, then word2vec."""
    from mmseg.datasets import COCOStuffDataset, PascalVOCDataset

    def vectors(data: str) -> np.ndarray:
        parts = [file for (own, _), file in FILES.items() if own == data]
        paths = (obtain(part, Path(out) / "downloads", archives, verify) for part in parts)
        return np.hstack([_read(path) for path in paths])

    root, voc = Path(out) / "embeddings", vectors("voc12")
    tables = {
        "voc": (PascalVOCDataset.METAINFO["classes"], voc),
        # The few-shot benchmark has a background, for which it takes VOC's vector.
        "cocostuff": (
            ("background", *COCOStuffDataset.METAINFO["classes"]),
            np.vstack([voc[:1], vectors("cocostuff")[RAW_IDS]]),
        ),
    }
    for name, (names, rows) in tables.items():
        buffer = io.BytesIO()
        np.savez(buffer, names=np.array(names), vectors=rows.astype(np.float32))
        Output(root, "prepare").write(f"{name}.npz", buffer.getvalue())
    return root
