"""`inspect`: how a scene, a data set or a model will be read."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from landslip.api.options import settings
from landslip.api.summary import describe
from landslip.datasets.folders import DatasetSettings, Example, find_examples, labelled_folders
from landslip.datasets.labels import open_labels
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Scene
from landslip.imagery.source import find_sources, rasters_in
from landslip.model.card import Card
from landslip.model.file import Model, load_model


def inspect(
    path: StrPath | None = None,
    *,
    model: StrPath | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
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
    )
    with gdal_settings():
        if target.is_dir() and not rasters_in(target) and any(labelled_folders(target)):
            return _dataset(find_examples(target, None, stated), card)
        scenes = []
        for source in find_sources([target]):
            with closing(Scene(source, card.bands, stated.reading())) as scene:
                share = round(float(scene.thumbnail(512).valid.mean()), 3)
                scenes.append({"kind": "scene", **describe(scene, card), "valid_share": share})
    return scenes[0] if len(scenes) == 1 else {"kind": "scenes", "scenes": scenes}


def _model(model: Model) -> dict[str, Any]:
    model.graph()  # reading it checks the file
    file = {"file": str(model.path), "bytes": model.path.stat().st_size, "sha256": model.sha256}
    return {"kind": "model", **file, **model.card.model_dump(mode="json")}


def _dataset(examples: Sequence[Example], card: Card) -> dict[str, Any]:
    rows: dict[str, list[tuple[int, int, float | None]]] = defaultdict(list)
    for example in examples:
        with (
            closing(Scene(example.image, card.bands, example.reading)) as scene,
            closing(open_labels(example.labels, scene.grid, example.coding)) as labels,
        ):
            counts = np.zeros(2, np.int64)
            for box in scene.grid.box.tiles():
                counts += np.count_nonzero(labels.read(box) & scene.valid(box), axis=(1, 2))
            size = describe(scene, card)["pixel_size_m"]
            rows[example.group].append((int(counts[0]), int(counts[1]), size))

    def totals(images: list[tuple[int, int, float | None]]) -> dict[str, Any]:
        landslide, known, sizes = zip(*images, strict=True)
        return {
            "images": len(images),
            "images_without_landslide": landslide.count(0),
            "labelled_pixels": sum(known),
            "landslide_share": round(sum(landslide) / max(sum(known), 1), 5),
            "pixel_size_m": None if None in sizes else [min(sizes), max(sizes)],
        }

    groups = {group: totals(images) for group, images in rows.items() if group}
    everything = [image for images in rows.values() for image in images]
    return {"kind": "dataset", **totals(everything), "groups": groups}
