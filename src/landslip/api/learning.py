"""`train`, `compare` and `export`: the operations that need PyTorch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landslip.api.docstrings import documented
from landslip.api.inputs import Area, Areas, Rasters, as_paths, local
from landslip.errors import OptionError, require_training_extra
from landslip.files import StrPath
from landslip.options import Device
from landslip.progress import Progress, silent

if TYPE_CHECKING:
    from landslip.experiments.comparison import Compared
    from landslip.training.run import Trained


@documented
def train(
    dataset: Rasters,
    output: StrPath,
    *,
    recipe: StrPath = "finetune",
    network: str | None = None,
    from_model: StrPath | None = None,
    val: StrPath | None = None,
    labels: Area | None = None,
    all_checked: bool = False,
    aoi: Areas | None = None,
    exclude: Areas | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    where: str | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    pretrained: bool | StrPath | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    resume: bool = False,
    device: Device = "auto",
    devices: int = 1,
    progress: Progress = silent,
) -> Trained:
    """Fine-tune the bundled model, or train by a recipe.

    Args:
        dataset: A result with checked ground; a folder with images and masks; or with `labels`,
            any scenes.
        output: The run's folder, which gets model.landslip and report.html.

    Returns:
        The paths of those two, the steps taken and kept, the threshold, and the validation IoU.
    """
    keywords = dict(locals())
    from landslip.training.run import train_model

    with as_paths(keywords) as given:
        paths = given["dataset"] if isinstance(given["dataset"], list) else [given["dataset"]]
        if not paths:
            raise OptionError("Give something to train on.")
        return train_model(paths, Path(output), given, progress)


@documented
def compare(
    experiment: StrPath,
    output: StrPath,
    *,
    data: StrPath | None = None,
    val: StrPath | None = None,
    steps: int | None = None,
    pretrained: bool | None = None,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Compared:
    """Train several recipes on one split, and score them in one table. It resumes.

    Args:
        experiment: A TOML file, or a built-in name such as van-table7.
        output: The folder to write into.

    Returns:
        A row for each run, region and seed, and the paths of the tables and figures.
    """
    keywords = dict(locals())
    from landslip.experiments.comparison import run_experiment

    local(**keywords)
    return run_experiment(experiment, Path(output), keywords, progress)


@documented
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
    """Write a model as ONNX, and check it in ONNX Runtime.

    The file appears only once it has given the same answer as `detect` does.

    Args:
        model: A model file. Default: the bundled model.
        output: The ONNX file.
        window: Fix the side of the input, a multiple of 32.
        pixel_size: Metres, at which Deepness is to run it.
        overwrite: Replace the file.

    Returns:
        The file, its input's shape (N, bands, H, W), its metadata, and the most by which its
        probability differed from detect's.
    """
    keywords = dict(locals())
    require_training_extra("export", "onnx", "onnxruntime", "onnxscript")
    from landslip.onnx_export import export_model

    local(**keywords)
    return export_model(Path(output), keywords, progress)
