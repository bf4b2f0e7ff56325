"""Saving a program's own datasets, arrays and features as files, for the one reader to read."""

import hashlib
import json
import threading
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from landslip.errors import DatasetError, MissingExtraError, SceneError
from landslip.imagery.box import Box
from landslip.imagery.raster import Dataset, open_raster
from landslip.imagery.urls import is_url, is_virtual, path_of, without_tokens
from landslip.imagery.vsicurl import GDAL_ERRORS

_LAYOUT = {"driver": "GTiff", "tiled": True, "bigtiff": "if_safer"}


def file_behind(dataset: Dataset) -> Path | None:
    """The file that reads just as an open dataset does, if there is one that will outlast it."""
    if type(dataset) is not DatasetReader or dataset.closed or dataset.options:
        return None
    name = dataset.name
    if not name.startswith(("http://", "https://", "/vsicurl/")) and not Path(name).is_file():
        return None
    path = path_of(name)
    if is_virtual(path) and not is_url(path):
        return None
    with open_raster(path) as own:  # it may have been opened at an overview
        return path if _header(own) == _header(dataset) else None


def save_dataset(dataset: Dataset, path: Path, keyword: str) -> None:
    if dataset.closed:
        raise SceneError(
            f"{keyword}: the dataset is closed. Give it while it is open, or its path."
        )
    try:
        rasterio.shutil.copy(dataset, path, **_LAYOUT)
        return
    except GDAL_ERRORS as error:
        cause = without_tokens(str(error))
    raise SceneError(
        f"{keyword}: the dataset cannot be copied to {path.parent} ({cause}). Check that it can be "
        "read, and that TMPDIR has room for it."
    )


def save_array(array: Any, path: Path, keyword: str) -> None:
    """An xarray DataArray, with its bands first or last."""
    if not find_spec("rioxarray"):
        raise MissingExtraError("A DataArray needs rioxarray. Run: pip install rioxarray")
    from rioxarray.exceptions import RioXarrayError

    try:
        crs, plane = array.rio.crs, (array.rio.y_dim, array.rio.x_dim)
    except RioXarrayError as error:
        raise SceneError(
            f"{keyword}: the array's dimensions are {', '.join(map(str, array.dims))}. Name those "
            "of the map x and y."
        ) from error
    if not crs:
        raise SceneError(f"{keyword}: the array has no CRS. Give it one with .rio.write_crs().")
    array = array.squeeze([d for d in array.dims if d not in plane and array.sizes[d] == 1])
    others = [name for name in array.dims if name not in plane]
    if len(others) > 1 or "time" in others:
        raise SceneError(
            f"{keyword}: the array has {' and '.join(others)} beside x and y, where a scene has "
            "only bands. Pick one scene, as with .isel(time=0), or give a list of them."
        )
    array = array.astype("uint8") if array.dtype == bool else array
    array = array.transpose(*others, *plane).copy(deep=False)
    labels = array.coords[others[0]].values.tolist() if others and others[0] in array.coords else []
    names = array.attrs.pop("long_name", None)
    if labels and all(isinstance(label, str) for label in labels):
        names = labels
    elif isinstance(names, tuple | list) and labels != list(range(1, len(names) + 1)):
        # After .sel(band=…) they are still those of all the file's bands.
        known = labels and all(label in range(1, len(names) + 1) for label in labels)
        names = [names[int(label) - 1] for label in labels] if known else names
    if isinstance(names, tuple | list) and others and len(names) == len(array):
        array.attrs["long_name"] = tuple(names)
    moment = array.coords.get("time")
    if moment is not None and moment.size == 1 and moment.dtype.kind == "M":
        array.attrs["ACQUISITIONDATETIME"] = np.datetime_as_string(moment.values.flat[0])
    lock = threading.Lock() if array.chunks else None  # with it, Dask writes a chunk at a time
    array.rio.set_spatial_dims(*plane[::-1]).rio.to_raster(path, lock=lock, **_LAYOUT)


def digest_of(path: Path) -> str:
    """Of a raster's content, in whatever order its tiles were written."""
    with open_raster(path) as dataset:
        digest = hashlib.sha256(_header(dataset).encode())
        for box in Box.of(dataset.shape).tiles():
            digest.update(dataset.read(window=box.window))
            digest.update(dataset.read_masks(1, window=box.window))
    return digest.hexdigest()[:16]


def save_features(features: Any, path: Path, keyword: str) -> None:
    """Anything with `__geo_interface__`, or a GeoJSON mapping, as a GeoPackage with its columns."""
    import pyogrio

    plain = isinstance(features, Mapping)
    crs = None if plain else getattr(features, "crs", None)
    if not crs and hasattr(features, "crs"):
        raise DatasetError(f"{keyword}: the features have no CRS. Give them one with .set_crs().")
    # GeoPackage would take a column that is called fid for its own key.
    layer = {"driver": "GPKG", "layer": path.stem, "layer_options": {"FID": "landslip_fid"}}
    if hasattr(features, "to_file"):  # GeoPandas keeps its columns' types this way
        frame = features.to_frame("geometry") if features.ndim == 1 else features
        spare = [name for name, kind in frame.dtypes.items() if kind == "geometry"]
        frame = frame.drop(columns=[name for name in spare if name != frame.geometry.name])
        pyogrio.write_dataframe(frame, path, **layer)
        return
    stated = features if plain else features.__geo_interface__
    try:
        meta, _, geometry, columns = pyogrio.raw.read(
            json.dumps(dict(stated), default=_plain).encode()
        )
    except pyogrio.errors.DataSourceError as error:
        raise DatasetError(
            f"{keyword}: this is not GeoJSON. Give features or a geometry."
        ) from error
    if not crs and not stated.get("crs"):
        import shapely

        if np.any(np.abs(shapely.bounds(shapely.from_wkb(geometry))) > (360, 90, 360, 90)):
            raise DatasetError(
                f"{keyword}: the features have no CRS, and are not in degrees. Give them as "
                "geopandas.GeoSeries(shapes, crs=…)."
            )
    crs = CRS.from_user_input(crs).to_wkt() if crs else meta["crs"]
    pyogrio.raw.write(
        str(path), geometry, columns, meta["fields"], crs=crs, geometry_type="Unknown", **layer
    )


def _plain(value: Any) -> Any:
    """For JSON: a geometry, a NumPy value, or else text."""
    if hasattr(value, "__geo_interface__"):
        return value.__geo_interface__
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _header(dataset: Dataset) -> str:
    stated = dataset.descriptions, dataset.colorinterp, dataset.scales, dataset.offsets
    return repr((dataset.meta, stated, dataset.units))
