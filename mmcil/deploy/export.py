"""Writes a model for stock mmseg or mmdet, or for ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

from mmcil.compat import read_checkpoint
from mmcil.deploy.loading import open_folder
from mmcil.deploy.trained import SMOKE_NOTE, WEIGHTS_FILE
from mmcil.engine.runners import CONFIG_FILE
from mmcil.errors import InputError

ONNX_FILE = "model.onnx"


def check_replaceable(folder: Path) -> None:
    """Refuse to write over files that are not an earlier export."""
    taken = [name for name in (WEIGHTS_FILE, CONFIG_FILE, ONNX_FILE) if (folder / name).exists()]
    meta = read_checkpoint(folder / WEIGHTS_FILE).get("meta", {}) if WEIGHTS_FILE in taken else {}
    if taken and not meta.get("exported"):
        raise InputError(f"{folder / taken[0]} is no export of mmcil's. Choose another folder.")


def export(
    model: str | Path, out: str | Path, *, onnx: bool = False, size: Sequence[int] | None = None
) -> Path:
    """Write ``config.py`` and ``model.pth``, which the stock inference functions load.

    Args:
        model: A run's folder, for its last finished step, or a step's or an export's.
        out: The folder to write to, which is returned.
        onnx: Also write a segmentor as ``model.onnx``.
        size: Fixes the ONNX model's input to this height and width.
    """
    folder, trained = Path(out).expanduser(), open_folder(model)
    if size and not onnx:
        raise InputError("--size applies to --onnx only. Add that, or leave it out.")
    check_replaceable(folder)
    if onnx:
        from mmcil.deploy.onnx_export import write_onnx

        print(write_onnx(trained, folder / ONNX_FILE, size))
    elif trained.source.resolve().parent != folder.resolve():
        (folder / ONNX_FILE).unlink(missing_ok=True)  # It would hold the earlier export's weights.
    trained.write(folder)
    print(
        f"Exported {len(trained.classes)} classes: {folder / CONFIG_FILE}, {folder / WEIGHTS_FILE}"
    )
    if trained.smoke:
        print(SMOKE_NOTE)
    if parts := trained.own_parts():
        print(f"Stock lacks {', '.join(parts)}, so the config imports mmcil: see custom_imports.")
    return folder
