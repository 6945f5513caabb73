"""Writes a model for stock mmseg or mmdet, or for ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

from mmcil.deploy.loading import open_folder
from mmcil.deploy.pretrained import SMOKE_NOTE, WEIGHTS_FILE
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.training.carried import CARRIED_FILE
from mmcil.errors import InputError
from mmcil.files import STEP_RECORD, digest
from mmcil.output import Output

ONNX_FILE = "model.onnx"
EXPORT_FILES = (WEIGHTS_FILE, CONFIG_FILE, CARRIED_FILE, ONNX_FILE)


def export_output(model: Path, out: Path, option: str = "--out") -> Output:
    """Return the output folder, in which only an earlier export of the same run is replaced."""
    source = model.resolve()
    run = source.parent if (source / STEP_RECORD).exists() else source
    # An export inside its run's folder is not tied to that path, so the folder can be moved.
    within = out.resolve().is_relative_to(run)
    return Output(out, "export" if within else f"export {digest(str(run))}", option)


def export(
    model: str | Path, out: str | Path, *, onnx: bool = False, size: Sequence[int] | None = None
) -> Path:
    """Write ``config.py`` and ``model.pth``, which the stock inference functions load.

    Args:
        model: The folder of a step, an export or a run. A run gives its last finished step.
        out: The folder to write to and return. If it is ``model``, only the ONNX file is added.
        onnx: Also write a segmentor as ``model.onnx``.
        size: Fixes the ONNX model's input to this height and width.
    """
    folder, trained = Path(out).expanduser(), open_folder(model)
    if size and not onnx:
        raise InputError("--size applies to --onnx only. Add that, or leave it out.")
    in_place = trained.source.resolve().parent == folder.resolve()
    if in_place and not (onnx and trained.source.name == WEIGHTS_FILE):
        raise InputError(f"--out {out} holds the model to export. Choose another.")
    output = export_output(Path(model).expanduser(), folder)
    if in_place:
        output.origin = output.origin_of(WEIGHTS_FILE) or output.origin
    if onnx:
        from mmcil.deploy.onnx_export import onnx_graph

        output.claim([ONNX_FILE])
        graph, description = onnx_graph(trained, size)
    if not in_place:
        trained.write(output, stale=[ONNX_FILE])
        written = f"{folder / CONFIG_FILE}, {folder / WEIGHTS_FILE}"
        print(f"Exported {len(trained.classes)} classes: {written}")
    if onnx:
        print(f"{output.write(ONNX_FILE, graph)} {description}")
    if trained.carried:
        print(
            f"Only `mmcil extend` needs {CARRIED_FILE}. It derives from your images, so leave it "
            "out when you pass the model on."
        )
    if trained.smoke:
        print(SMOKE_NOTE)
    if parts := trained.own_parts():
        print(f"Stock lacks {', '.join(parts)}, so the config imports mmcil: see custom_imports.")
    return folder
