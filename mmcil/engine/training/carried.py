"""State that a method keeps for later steps. It derives from images, so it is exported apart."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from mmcil.compat import read_checkpoint
from mmcil.engine.training.checkpoints import CARRIED, read_own_checkpoint

CARRIED_FILE = "private_state.pth"


def fingerprint(weights: Mapping[str, Tensor]) -> str:
    """Return a checksum of some weights."""
    checksum = 0
    for _, tensor in sorted(weights.items()):
        checksum = zlib.crc32(tensor.float().contiguous().numpy().data, checksum)
    return f"{checksum:08x}"


def read_carried(path: str | Path, checkpoint: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the state from a checkpoint, or from a file beside it that matches its weights."""
    checkpoint = read_checkpoint(path) if checkpoint is None else checkpoint
    beside = Path(path).expanduser().with_name(CARRIED_FILE)
    if CARRIED in checkpoint or not beside.is_file() or "state_dict" not in checkpoint:
        return checkpoint.get(CARRIED, {})
    state = read_own_checkpoint(beside)
    return state[CARRIED] if state["weights"] == fingerprint(checkpoint["state_dict"]) else {}
