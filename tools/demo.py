"""Trains MiB and fine-tuning on generated shapes, and shows what each one remembers."""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

import mmcil
from mmcil.report.formats import as_text
from mmcil.report.table import runs_table

METHODS = {"mib": "MiB", "ft": "Fine-tuning"}
EXAMPLES = 4
ZOOM = 3
HEADER = 28


def predictions(work_dir: Path, method: str) -> list[Image.Image]:
    """Return the first few pictures of image, truth and prediction."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        mmcil.evaluate(f"{method}/shapes", work_dir / method / "step_1/final.pth", show_dir=folder)
        return [
            Image.open(path).convert("RGB")
            for path in sorted(Path(folder).glob("*.png"))[:EXAMPLES]
        ]


def comparison(work_dir: Path) -> Image.Image:
    """Lay out image, truth and both methods' predictions, one row per image."""
    mib, fine_tuning = (predictions(work_dir, method) for method in METHODS)
    side = mib[0].height
    grid = Image.new("RGB", (4 * side, EXAMPLES * side))
    for row, (first, second) in enumerate(zip(mib, fine_tuning, strict=True)):
        grid.paste(second, (side, row * side))  # Only its prediction stays visible.
        grid.paste(first, (0, row * side))
    sheet = Image.new("RGB", (ZOOM * grid.width, ZOOM * grid.height + HEADER), "white")
    sheet.paste(
        grid.resize((sheet.width, sheet.height - HEADER), Image.Resampling.NEAREST), (0, HEADER)
    )
    for column, title in enumerate(["Image", "Truth", *METHODS.values()]):
        ImageDraw.Draw(sheet).text((column * side * ZOOM + 6, 4), title, "black", font_size=16)
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"))
    work_dir = parser.parse_args().work_dir
    mib = mmcil.train("mib/shapes", work_dir / "mib", resume=True)
    fine_tuning = mmcil.train("ft/shapes", work_dir / "ft", resume=True, base=work_dir / "mib")
    comparison(work_dir).save(work_dir / "demo.png")
    first_step = {**mib, "steps": mib["steps"][:1]}
    print("\nFour shapes were learned first, then two more without the old labels.")
    runs = {"First step": [first_step], "MiB": [mib], "Fine-tuning": [fine_tuning]}
    print(as_text(runs_table(runs)))
    print(f"Report: {mmcil.make_report([work_dir / m for m in METHODS], work_dir / 'report.html')}")
    print(f"Picture: {work_dir / 'demo.png'}")


if __name__ == "__main__":
    main()
