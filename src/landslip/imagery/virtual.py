"""Scenes that GDAL reads through a VRT made on the spot: band files, tiles, or a palette."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np
from affine import Affine
from rasterio.dtypes import dtype_rev, typename_fwd

from landslip.errors import SceneError
from landslip.imagery.archives import gdal_name
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.metadata import band_code
from landslip.imagery.raster import Dataset, grid_of, open_raster
from landslip.imagery.urls import path_of
from landslip.imagery.values import has_mask

MIN_PALETTE_COLOURS = 32
"""With fewer, a paletted file is a map of classes rather than a photograph."""


def stacked(files: Sequence[Path], names: Sequence[str] = ()) -> str:
    """Band files on the grid of the colour bands, described by `names` or by their files' names."""
    codes = dict(zip(files, names or map(band_code, files), strict=True))
    anchor = next((file for file in files if codes[file] in ("red", "RED", "B04", "B4")), files[0])
    with open_raster(anchor) as dataset:
        bounds, grid = dataset.bounds, grid_of(dataset)
        root = _like(anchor, dataset)
    for file in files:
        with open_raster(file) as part:
            # Landsat's panchromatic band is inset by a quarter of a colour pixel.
            if max(abs(a - b) for a, b in zip(part.bounds, bounds, strict=True)) > min(part.res):
                raise SceneError(
                    f"{file} does not cover the same ground as {anchor}, so they cannot be "
                    "bands of one scene. Give only the bands of one product."
                )
            tags = {"Scale": part.scales[0], "Offset": part.offsets[0], "NoDataValue": part.nodata}
            band = _add_band(root, part.dtypes[0], {"Description": codes[file], **tags})
            _add_source(band, file, part.shape, grid.box)
    return xml.tostring(root, encoding="unicode")


def in_colour(path: Path, dataset: Dataset) -> str:
    """A paletted image as red, green, blue and alpha."""
    if len(set(dataset.colormap(1).values())) < MIN_PALETTE_COLOURS:
        raise SceneError(
            f"{path} has one band with a small colour table, so it is a map of classes, not "
            "imagery. Give the image that it was made from."
        )
    root = _like(path, dataset)
    for component, colour in enumerate(("Red", "Green", "Blue", "Alpha"), 1):
        band = _add_band(root, dataset.dtypes[0], {"ColorInterp": colour})
        source = _add_source(band, path, dataset.shape, Box.of(dataset.shape))
        source.tag = "ComplexSource"
        xml.SubElement(source, "ColorTableComponent").text = str(component)
    return xml.tostring(root, encoding="unicode")


def tiled(files: Sequence[Path]) -> str:
    """The tiles in which a large product comes, as one raster. They share one grid."""
    grids = []
    for file in files:
        with open_raster(file) as dataset:
            check_dataset(dataset, file)
            grids.append(grid_of(dataset))
            if file == files[0]:
                kinds, nodata, descriptions = dataset.dtypes, dataset.nodata, dataset.descriptions
    first = grids[0]
    corners = np.array([~first.transform @ (grid.transform.c, grid.transform.f) for grid in grids])
    least = corners.min(axis=0).round()
    boxes = [
        Box.of(g.shape, *(at - least).round().astype(int)[::-1])
        for g, at in zip(grids, corners, strict=True)
    ]
    if len(set(boxes)) < len(boxes):
        raise SceneError(f"{files[0]} and its other tiles are not on the map. Order an orthoimage.")
    whole = Box.around(boxes).shape
    root = _root(Grid(whole, first.transform @ Affine.translation(*least), first.crs))
    for number, (kind, description) in enumerate(zip(kinds, descriptions, strict=True), 1):
        band = _add_band(root, kind, {"Description": description, "NoDataValue": nodata})
        for file, box in zip(files, boxes, strict=True):
            _add_source(band, file, box.shape, box, number)
    return xml.tostring(root, encoding="unicode")


def origins(dataset: Dataset, path: Path, band: int) -> list[tuple[Path, int]]:
    """The files, and the bands in them, from which a VRT's band comes."""
    found = []
    for source in map(xml.fromstring, dataset.tags(band, "vrt_sources").values()):
        name, number = source.find("SourceFilename"), source.findtext("SourceBand", "1")
        if name is not None and name.text and number.isdecimal():
            folder = path.parent if name.get("relativeToVRT") == "1" else Path()
            remote = name.text.startswith(("/vsicurl", "http://", "https://"))
            found.append((path_of(name.text) if remote else folder / name.text, int(number)))
    return found


def _root(grid: Grid) -> xml.Element:
    root = xml.Element("VRTDataset", rasterXSize=str(grid.shape[1]), rasterYSize=str(grid.shape[0]))
    if grid.crs is not None:
        xml.SubElement(root, "SRS").text = grid.crs.to_wkt()
    if grid.placed:
        xml.SubElement(root, "GeoTransform").text = ",".join(map(str, grid.transform.to_gdal()))
    return root


def _like(file: Path, dataset: Dataset) -> xml.Element:
    """A VRT with no bands yet, but with the file's grid and mask."""
    check_dataset(dataset, file)
    root = _root(grid_of(dataset))
    if has_mask(dataset, 1):
        mask = _add_band(xml.SubElement(root, "MaskBand"), "uint8", {})
        _add_source(mask, file, dataset.shape, Box.of(dataset.shape), "mask,1")
    return root


def _add_band(root: xml.Element, dtype: str, tags: Mapping[str, object]) -> xml.Element:
    band = xml.SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[dtype]])
    for tag, value in tags.items():
        if value is not None:
            xml.SubElement(band, tag).text = str(value)
    return band


def _add_source(
    band: xml.Element, file: Path, shape: Shape, at: Box, number: int | str = 1
) -> xml.Element:
    source = xml.SubElement(band, "SimpleSource")
    xml.SubElement(source, "SourceFilename").text = gdal_name(file)
    xml.SubElement(source, "SourceBand").text = str(number)
    for tag, box in {"SrcRect": Box.of(shape), "DstRect": at}.items():
        place = zip(("yOff", "xOff", "ySize", "xSize"), (*box[:2], *box.shape), strict=True)
        xml.SubElement(source, tag, {key: str(value) for key, value in place})
    return source
