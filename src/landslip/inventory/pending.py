"""Noticing edits to a result's GeoPackage that `update` has not taken in."""

import hashlib
import logging
import marshal
from collections.abc import Iterable
from pathlib import Path

from landslip.errors import OutputError
from landslip.files import sha256
from landslip.inventory.contents import FILES, read_summary
from landslip.inventory.geopackage import GeoPackage, is_open, opened, quoted
from landslip.inventory.layers import CHECKED, LANDSLIDES, REJECTED, SAMPLE

log = logging.getLogger(__name__)


def revision_of(file: GeoPackage) -> str:
    """A hash of all that a person can decide. A GIS changes the file's own just by opening it."""
    return _digest(file, filter(file.has, (LANDSLIDES, REJECTED, CHECKED, SAMPLE)))


def content_of(file: GeoPackage) -> str:
    """The same of every table that a user can see, with her own layers and styles."""
    tables = file.sql.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    hidden = "gpkg_", "rtree_", "sqlite_", "landslip_"
    return _digest(file, [name for (name,) in tables if not name.startswith(hidden)])


def _digest(file: GeoPackage, tables: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for table in tables:
        rows = file.sql.execute(f"SELECT * FROM {quoted(table)}")
        digest.update(ascii([table, rows.description]).encode())
        for row in rows:  # this version of the format does not note which objects are shared
            digest.update(marshal.dumps(row, 2))
    return digest.hexdigest()


def has_edits(folder: Path) -> bool:
    summary, path = read_summary(folder), folder / FILES["polygons"]
    if not summary or path.name not in summary["files"] or not path.exists():
        return False
    if not is_open(path) and sha256(path) == summary["files"][path.name]:
        return False
    try:
        with opened(path) as file:
            return revision_of(file) != summary.get("revision")
    except OutputError:
        return True


def tell_of_edits(folder: Path) -> None:
    if has_edits(folder):
        log.warning(
            "%s has edits that the mask, the summary and the report do not show. "
            'Take them in with: landslip update "%s"',
            folder / FILES["polygons"],
            folder,
        )
