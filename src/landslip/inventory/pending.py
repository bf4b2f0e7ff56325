"""Noticing edits to a result's GeoPackage that `update` has not taken in."""

import hashlib
import logging
from pathlib import Path

from landslip.errors import OutputError
from landslip.files import sha256
from landslip.inventory.contents import FILES, read_summary
from landslip.inventory.geopackage import GeoPackage, opened
from landslip.inventory.layers import CHECKED, LANDSLIDES, REJECTED, SAMPLE

log = logging.getLogger(__name__)


def revision_of(file: GeoPackage) -> str:
    """A hash of all that a person can decide. A GIS changes the file's own just by opening it."""
    digest = hashlib.sha256()
    for layer in filter(file.has, (LANDSLIDES, REJECTED, CHECKED, SAMPLE)):
        for row in file.sql.execute(f"SELECT * FROM {layer} ORDER BY rowid"):
            for value in (layer, *row):
                digest.update(value if isinstance(value, bytes) else ascii(value).encode())
    return digest.hexdigest()


def has_edits(folder: Path) -> bool:
    summary, path = read_summary(folder), folder / FILES["polygons"]
    if not summary or path.name not in summary["files"] or not path.exists():
        return False
    journal = Path(f"{path}-wal")
    if (
        not (journal.exists() and journal.stat().st_size)
        and sha256(path) == summary["files"][path.name]
    ):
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
