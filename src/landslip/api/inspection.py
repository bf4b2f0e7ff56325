"""`inspect`: how a scene, a data set or a model will be read."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from landslip.api.options import settings
from landslip.api.summary import describe
from landslip.api.survey import colours_or_all, describe_dataset
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.datasets.layout import labelled_folders
from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Scene
from landslip.imagery.source import find_sources, rasters_in
from landslip.model.file import Model, load_model
from landslip.progress import Progress, silent


def inspect(
    path: StrPath | None = None,
    *,
    model: StrPath | None = None,
    labels: StrPath | None = None,
    val: StrPath | None = None,
    sheet: StrPath | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Describe a scene, a folder of scenes or a data set as `model` would read it, or a model.

    Without a path, it describes the bundled model. `kind` in the result says which it was.
    """
    if path is None or Path(path).suffix.lower() == ".landslip":
        return _model(load_model(path or model))
    card, target = load_model(model).card, Path(path)
    stated = settings(
        DatasetSettings,
        bands=bands,
        range=range,
        pixel_size=pixel_size,
        nodata=nodata,
        aoi=aoi,
        exclude=exclude,
        landslide_value=landslide_value,
        ignore_value=ignore_value,
    )
    with gdal_settings():
        if labels or (target.is_dir() and not rasters_in(target) and any(labelled_folders(target))):
            examples = find_examples(target, Path(labels) if labels else None, stated)
            unbounded = stated.model_copy(update={"aoi": None, "exclude": None})
            others = find_examples(Path(val), None, unbounded) if val else []
            wanted = card.wanted if model else colours_or_all(examples[0])
            return describe_dataset(examples, others, wanted, sheet, progress)
        if val or sheet:
            raise OptionError(f"--val and --sheet go with a data set, and {target} is not one.")
        scenes = []
        for source in find_sources([target]):
            with closing(Scene(source, card.wanted, stated.reading())) as scene:
                share = round(float(scene.thumbnail(512).valid.mean()), 3)
                scenes.append({"kind": "scene", **describe(scene, card), "valid_share": share})
    return scenes[0] if len(scenes) == 1 else {"kind": "scenes", "scenes": scenes}


def _model(model: Model) -> dict[str, Any]:
    model.graph()  # reading it checks the file
    file = {"file": str(model.path), "bytes": model.path.stat().st_size, "sha256": model.sha256}
    return {"kind": "model", **file, **model.card.model_dump(mode="json")}
