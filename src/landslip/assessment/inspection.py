"""`inspect`: how a scene, a data set or a model will be read."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from landslip.assessment.survey import colours_or_all, describe_dataset
from landslip.datasets.folders import DatasetSettings, find_examples, find_validation
from landslip.datasets.ground import KEY, Ground
from landslip.datasets.layout import labelled_folders
from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery.products import find_sources
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import open_scene
from landslip.imagery.source import rasters_in
from landslip.model.file import load_model
from landslip.options import DataOptions, ModelOptions, SceneOptions
from landslip.pipeline.provenance import describe
from landslip.progress import Progress


def describe_imagery(path: Path, keywords: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    model, data = ModelOptions.of(keywords).model, DataOptions.of(keywords)
    card, stated = load_model(model).card, DatasetSettings.of(keywords)
    with gdal_settings():
        if data.labels or (path.is_dir() and not rasters_in(path) and any(labelled_folders(path))):
            examples = find_examples(path, data.labels, stated)
            others = find_validation(data.val, stated) if data.val else []
            band_spec = card.band_spec if model else colours_or_all(examples[0])
            return describe_dataset(examples, others, band_spec, data.sheet, progress)
        if data.val or data.sheet or stated.where:
            raise OptionError(
                f"--val, --sheet and --where go with a data set, and {path} is not one."
            )
        scenes, read_options = [], stated.read_options()
        for source in find_sources([path], SceneOptions.of(keywords).dates, read_options.aoi):
            with closing(open_scene(source, card.band_spec, read_options)) as scene:
                share = round(float(scene.thumbnail(512).valid.mean()), 3)
                scenes.append({"kind": "scene", **describe(scene.spec, card), "valid_share": share})
    return scenes[0] if len(scenes) == 1 else {"kind": "scenes", "scenes": scenes}


def describe_model(path: StrPath | None) -> dict[str, Any]:
    model = load_model(path)
    model.graph()  # reading it checks the file
    file = {"file": str(model.path), "bytes": model.path.stat().st_size, "sha256": model.sha256}
    card = model.card.model_dump(mode="json")
    if KEY in card["training"]:
        card["training"][KEY] = Ground.of(model.card.training).describe()
    return {"kind": "model", **file, **card}
