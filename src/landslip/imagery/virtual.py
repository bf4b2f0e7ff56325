"""Scenes that GDAL reads through a VRT made on the spot: a file a band, or a colour palette."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree as xml

from rasterio.dtypes import dtype_rev, typename_fwd

from landslip.errors import SceneError
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.raster import Dataset, grid_of, open_raster
from landslip.imagery.values import has_mask

BAND_IN_NAME = re.compile(r"(?<![a-z0-9])(b\d\d?|b8a|red|green|blue|nir)(?![a-z0-9])", re.I)

MIN_PALETTE_COLOURS = 32
"""With fewer, a paletted file is a map of classes rather than a photograph."""

_LANDSAT = re.compile(r"L[COTE]0?([4-9])", re.I)
_LANDSAT_8 = {"b2": "blue", "b3": "green", "b4": "red", "b5": "nir"}
_LANDSAT_4 = {"b1": "blue", "b2": "green", "b3": "red", "b4": "nir"}


def stacked(files: Sequence[Path]) -> str:
    """Band files on the grid of the colour bands, each band described by its file's name."""
    anchor = next(
        (file for file in files if _band_of(file).lower() in ("red", "b04", "b4")), files[0]
    )
    with open_raster(anchor) as dataset:
        bounds, grid = dataset.bounds, grid_of(dataset)
        root = _root(grid, anchor, dataset)
    for file in files:
        with open_raster(file) as part:
            # Landsat's panchromatic band is inset by a quarter of a colour pixel.
            if max(abs(a - b) for a, b in zip(part.bounds, bounds, strict=True)) > min(part.res):
                raise SceneError(
                    f"{file} does not cover the same ground as {anchor}, so they cannot be "
                    "bands of one scene. Give only the bands of one product."
                )
            tags = {"Scale": part.scales[0], "Offset": part.offsets[0], "NoDataValue": part.nodata}
            _add_band(root, grid, file, part, {"Description": _band_of(file), **tags})
    return xml.tostring(root, encoding="unicode")


def in_colour(path: Path, dataset: Dataset) -> str:
    """A paletted image as red, green, blue and alpha."""
    if len(set(dataset.colormap(1).values())) < MIN_PALETTE_COLOURS:
        raise SceneError(
            f"{path} has one band with a small colour table, so it is a map of classes, not "
            "imagery. Give the image that it was made from."
        )
    grid = grid_of(dataset)
    root = _root(grid, path, dataset)
    for component, colour in enumerate(("Red", "Green", "Blue", "Alpha"), 1):
        source = _add_band(root, grid, path, dataset, {"ColorInterp": colour})
        source.tag = "ComplexSource"
        xml.SubElement(source, "ColorTableComponent").text = str(component)
    return xml.tostring(root, encoding="unicode")


def _band_of(file: Path) -> str:
    token = BAND_IN_NAME.findall(file.stem)[-1].lower()
    if landsat := _LANDSAT.match(file.stem):
        return (_LANDSAT_8 if int(landsat[1]) >= 8 else _LANDSAT_4).get(token, token.upper())
    return token.upper()


def _root(grid: Grid, file: Path, dataset: Dataset) -> xml.Element:
    """A VRT with no bands yet, but with the file's grid and mask."""
    check_dataset(dataset, file)
    root = xml.Element("VRTDataset", rasterXSize=str(grid.shape[1]), rasterYSize=str(grid.shape[0]))
    if grid.crs is not None:
        xml.SubElement(root, "SRS").text = grid.crs.to_wkt()
    if grid.placed:
        xml.SubElement(root, "GeoTransform").text = ",".join(map(repr, grid.transform.to_gdal()))
    if has_mask(dataset, 1):
        source = _add_band(xml.SubElement(root, "MaskBand"), grid, file, dataset, {}, "uint8")
        xml.SubElement(source, "SourceBand").text = "mask,1"
    return root


def _add_band(
    root: xml.Element,
    grid: Grid,
    file: Path,
    dataset: Dataset,
    tags: Mapping[str, object],
    dtype: str | None = None,
) -> xml.Element:
    """Add a band that shows the file's first, and return its source."""
    kind = typename_fwd[dtype_rev[dtype or dataset.dtypes[0]]]
    band = xml.SubElement(root, "VRTRasterBand", dataType=kind)
    for tag, value in tags.items():
        if value is not None:
            xml.SubElement(band, tag).text = str(value)
    source = xml.SubElement(band, "SimpleSource")
    xml.SubElement(source, "SourceFilename").text = str(file.absolute())
    for tag, (rows, columns) in {"SrcRect": dataset.shape, "DstRect": grid.shape}.items():
        xml.SubElement(source, tag, xOff="0", yOff="0", xSize=str(columns), ySize=str(rows))
    return source
