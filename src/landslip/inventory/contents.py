"""The files of a result, and telling those that a user has edited from those that are ours."""

import logging
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import cast

from landslip.files import read_json, sha256
from landslip.inventory.summary import Summary

SUMMARY = "summary.json"
FILES = {
    "probability": "probability.tif",
    "mask": "mask.tif",
    "polygons": "landslides.gpkg",
    "report": "report.html",
}
FORMATS = {
    "geojson": "landslides.geojson",
    "shapefile": "landslides.shp",
    "csv": "landslides.csv",
    "kmz": "landslides.kmz",
}
EARLIER = "before.tif"
IMPACT = "impact.gpkg", "density.tif"
LEARNT = "model.landslip"
HISTORY = ".history"
_SHAPEFILE = tuple(f"landslides.{end}" for end in "shp shx dbf prj cpg qix sbn sbx".split())
WHOLES = (
    *((name,) for name in (*FILES.values(), FORMATS["geojson"], FORMATS["csv"], FORMATS["kmz"])),
    *((name,) for name in (EARLIER, *IMPACT, LEARNT, SUMMARY)),
    _SHAPEFILE,
)
"""Every file of a result, with those together that are of no use apart."""

_INDEXES = (".qix", ".sbn", ".sbx")
"""A GIS may add them to a Shapefile without editing it."""

_JOURNALS = ("-wal", "-shm", "-journal")
"""SQLite's companions of a GeoPackage that is open. They may hold its latest edits."""

_SIDECARS = (".aux.xml", ".ovr")
"""Statistics and overviews that a GIS made of a raster, and would show in place of a new one's."""

log = logging.getLogger(__name__)


def read_summary(folder: Path) -> Summary | None:
    """None unless the folder holds a finished result."""
    summary = read_json(folder / SUMMARY) if folder.is_dir() else None
    whole = summary and {"settings", "files", "count"} <= set(summary)
    return cast(Summary, summary) if whole else None


def summary_beside(file: Path) -> Summary | None:
    """The summary of the result that a file is part of."""
    summary = read_summary(file.parent)
    return summary if summary and file.name in summary["files"] else None


def clear_the_way(
    folder: Path, coming: Collection[str], ours: Mapping[str, str], spared: Collection[str] = ()
) -> None:
    """Before the files `coming` move in: keep edited ones aside, and delete those that go stale.

    `ours` has the name for each hash of a file that Landslip wrote.
    """
    for whole in WHOLES:
        paths = [folder / name for name in whole if (folder / name).exists()]
        if paths and whole[0] in (*coming, *ours.values()) and not set(spared) & set(whole):
            make_way(paths, coming, ours)


def make_way(paths: Sequence[Path], coming: Collection[str], ours: Collection[str]) -> None:
    """For files that belong together. One that is about to be replaced stays until it is."""
    journals, sidecars = _beside(paths, _JOURNALS), _beside(paths, _SIDECARS)
    if journals or not all(path.suffix in _INDEXES or sha256(path) in ours for path in paths):
        aside = aside_names([*paths, *journals, *sidecars])
        for file, target in aside.items():
            file.rename(target)
        log.warning("%s holds edits, so it is kept as %s.", paths[0], aside[paths[0]].name)
    else:
        for path in (*(path for path in paths if path.name not in coming), *sidecars):
            path.unlink()


def aside_names(files: Sequence[Path]) -> dict[Path, Path]:
    """Free names for files that belong together, as landslides.edited-1.gpkg."""
    choices = (
        {file: file.with_name(file.name.replace(".", f".edited-{number}.", 1)) for file in files}
        for number in count(1)
    )
    return next(choice for choice in choices if not any(map(Path.exists, choice.values())))


def _beside(paths: Sequence[Path], ends: Collection[str]) -> list[Path]:
    return [file for path in paths for end in ends if (file := Path(f"{path}{end}")).exists()]
