"""What a program may pass in place of a path: URLs, open datasets, arrays and features."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias
from urllib.parse import unquote

from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery import urls, web
from landslip.imagery.vector_paths import PICK, is_vector


class OpenDataset(Protocol):
    """A rasterio dataset: of a file, of a MemoryFile, or a WarpedVRT."""

    def read_masks(self) -> Any: ...


class DataArray(Protocol):
    """An xarray DataArray with a CRS, as rioxarray has it."""

    @property
    def dims(self) -> Any: ...


class GeoInterface(Protocol):
    """A GeoDataFrame, a GeoSeries, or their like."""

    @property
    def __geo_interface__(self) -> Any: ...


Raster: TypeAlias = StrPath | OpenDataset | DataArray
Rasters: TypeAlias = Raster | Iterable[Raster]
Features: TypeAlias = StrPath | GeoInterface | Mapping[str, Any]
FeatureSets: TypeAlias = Features | Iterable[Features]
Area: TypeAlias = Raster | Features
"""Polygons, or a raster that marks the same."""
Areas: TypeAlias = Area | Iterable[Area]

IMAGERY = "scenes", "before", "dem", "path"
"""Rasters that are read in parts, wherever they are."""
AREAS = "aoi", "exclude"
"""The same if they are rasters. Polygons are read whole."""
WHOLE = "dataset labels truth prediction edits checked inventory assets zones".split()
"""These always become files on the disk."""
LOCAL = "result output probability model from_model val data experiment recipe sheet".split()
"""These must be on the disk already."""


def local(**paths: Any) -> None:
    """A URL would go into messages and folders' names, token and all."""
    for keyword in LOCAL:
        text = fspath(value) if isinstance(value := paths.get(keyword), str | PathLike) else ""
        if re.match(r"(?i)(/vsi\w+/)?(https?|s3|gs|az):[/\\]", text):
            raise OptionError(f"The {keyword} must be on this computer, and a URL was given.")


@contextmanager
def as_paths(keywords: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """An operation's keywords, with a path in place of each input. `scenes` is always a list.

    No path holds a token. The tokens, and the files that are made here, last as long as the block.
    """
    local(**keywords)
    given = dict(keywords)
    with ExitStack() as stack:
        if stack.enter_context(urls.holding()) and "landslip.imagery.vsicurl" in sys.modules:
            from landslip.imagery.vsicurl import forget_cached

            forget_cached()  # a file may have changed on its server since the last operation
        inputs = _Inputs(stack)
        for keyword in (*IMAGERY, *AREAS, *WHOLE):
            if (value := given.get(keyword)) is not None:
                whole = keyword in WHOLE or (keyword == "path" and given.get("labels") is not None)
                one = _is_one(value)
                paths = [inputs.path(own, keyword, whole) for own in ([value] if one else value)]
                given[keyword] = paths[0] if one and keyword != "scenes" else paths
        yield given


def _is_one(value: Any) -> bool:
    known = any(hasattr(value, name) for name in ("__geo_interface__", "dims", "shape"))
    return (
        known
        or isinstance(value, str | bytes | PathLike | Mapping)
        or not isinstance(value, Iterable)
    )


class _Inputs:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._names = stack, Counter[str]()
        self._made = 0

    def path(self, value: Any, keyword: str, whole: bool) -> Path:
        if isinstance(value, str | PathLike):
            return self._named(value, keyword, whole)
        from landslip.imagery import in_memory
        from landslip.imagery.raster import gdal_settings

        with gdal_settings():
            if hasattr(value, "read_masks"):
                if file := in_memory.file_behind(value):
                    return self._named(file, keyword, whole)
                in_memory.save_dataset(value, file := self._file(keyword, ".tif"), keyword)
            elif hasattr(value, "dims") and hasattr(value, "dtype"):
                in_memory.save_array(value, file := self._file(keyword, ".tif"), keyword)
            elif keyword not in IMAGERY and _are_features(value):
                in_memory.save_features(value, file := self._file(keyword, ".gpkg"), keyword)
                return file
            else:
                raise _unfit(value, keyword)
            if whole:
                return file
            # Known by its content, so that a rerun takes it for the same.
            digest = in_memory.digest_of(file)
        path = Path("/", urls.IN_MEMORY, digest, file.name)
        urls.adopt({path.as_posix(): str(file)})
        return path

    def _named(self, value: StrPath, keyword: str, whole: bool) -> Path:
        text, pick, layer = fspath(value).partition(PICK)
        path = urls.path_of(Path(text) if isinstance(value, Path) else text)
        if urls.is_url(path) and (whole or keyword in AREAS):
            name = urls.folder_name(unquote(path.name))
            if not path.suffix and web.stat(path).is_json:  # as from a feature service
                name += ".geojson"
            if whole or pick or is_vector(Path(name)):
                path = web.download(path, self._folder(), name)
        return Path(f"{path}{pick}{layer}")

    def _file(self, keyword: str, suffix: str) -> Path:
        """Its stem names a scene's folder, or an asset's layer."""
        stem = "scene" if keyword in ("scenes", "path") else keyword
        self._names[stem] += 1
        number = f"_{self._names[stem]}" * (self._names[stem] > 1)
        return self._folder() / f"{stem}{number}{suffix}"

    def _folder(self) -> Path:
        self._made += 1
        (folder := self._root / str(self._made)).mkdir()
        return folder

    @cached_property
    def _root(self) -> Path:
        folder = TemporaryDirectory(prefix=urls.TEMPORARY, ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(folder))


def _are_features(value: Any) -> bool:
    return hasattr(value, "__geo_interface__") or (isinstance(value, dict) and "type" in value)


def _unfit(value: Any, keyword: str) -> OptionError:
    kinds = "a path, a URL, an open rasterio dataset or a DataArray with a CRS"
    others = "" if keyword in IMAGERY else ", or features such as a GeoDataFrame"
    hint = ' A Dataset becomes one with .to_dataarray("band").' * hasattr(value, "data_vars")
    return OptionError(
        f"{keyword}: a {type(value).__name__} cannot be read. Give {kinds}{others}.{hint}"
    )
