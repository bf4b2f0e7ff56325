"""`export`: a model as ONNX."""

from pathlib import Path
from typing import Any

from landslip.errors import OptionError, OutputError, require_training_extra
from landslip.files import StrPath, replacing, writing_to
from landslip.model.file import load_model
from landslip.progress import Progress, silent


def export(
    model: StrPath | None,
    output: StrPath,
    *,
    deepness: bool = False,
    window: int | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write a model, or for None the bundled one, as one ONNX file with its metadata.

    The file appears only once ONNX Runtime has given the same answer from it as `detect` does.
    """
    require_training_extra("export", "onnx", "onnxruntime")
    from landslip.detection import portable

    loaded, path = load_model(model), Path(output)
    if path.suffix.lower() != ".onnx":
        raise OptionError(f"-o {path}: give the name of a file that ends in .onnx.")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists. Replace it with --overwrite, or choose another name.")
    if pixel_size is not None and not (deepness and 0 < pixel_size < 1e6):
        raise OptionError("--pixel-size must be above 0, and goes with --deepness.")
    card = loaded.card.with_windowing(window, None, None)
    side = card.windowing.size if deepness or card.windowing.mode in ("fixed", "resize") else None
    metadata = portable.metadata(loaded, card)
    if deepness:
        metadata |= portable.deepness_metadata(loaded, card, pixel_size)
    with writing_to(path.parent), replacing(path) as partial:
        progress("Exporting", 0, 2)
        portable.write_onnx(partial, loaded, side, metadata)
        progress("Exporting", 1, 2)
        difference = portable.checked(partial, loaded, side)
        progress("Exporting", 2, 2)
    shape = ["N", len(card.bands), side or "H", side or "W"]
    return {"file": str(path), "input": shape, "difference": difference, "metadata": metadata}
