"""Landslip's columns as other programs leave them, and a user's that bear the same names."""

import logging
from collections.abc import Collection

from landslip.errors import DatasetError, OptionError
from landslip.inventory.formats import distinct
from landslip.inventory.geopackage import GeoPackage
from landslip.inventory.layers import (
    LANDSLIDES,
    REJECTED,
    RETIRED,
    SAMPLE,
    SAMPLE_FIELDS,
    are_statuses,
    fields_of,
)
from landslip.inventory.summary import Summary

log = logging.getLogger(__name__)


def conform(file: GeoPackage, summary: Summary) -> None:
    """Ours get their spelling back. A measure that has become text goes, and is taken again."""
    ours = fields_of(summary)
    if not file.has(LANDSLIDES):
        raise OptionError(f"{file.path.name} has no layer {LANDSLIDES!r}. Give it that name again.")
    if file.keys(LANDSLIDES)[0].lower() == "id":
        raise DatasetError(
            f"The layer {LANDSLIDES} was saved with id as its FID, which a GIS renumbers. "
            "Save it again with the FID column fid."
        )
    if "revision" not in summary:  # release 0.2.0 wrote none of these
        rows = file.read(LANDSLIDES, shapes=False)
        texts = (values for name, values in rows.columns.items() if name.lower() == "status")
        foreign = not are_statuses(next(texts, ())).all()
        make_way(file, ["scene", "first_seen", *(["status"] if foreign else [])])
    for layer, names in ((LANDSLIDES, ours), (REJECTED, ["id"]), (SAMPLE, SAMPLE_FIELDS)):
        for name in file.fields(layer):
            if name != name.lower() and name.lower() in names:
                file.rename(layer, name, name.lower())
    for name, kind in file.fields(LANDSLIDES).items():
        if ours.get(name) in ("REAL", "BOOLEAN") and kind.startswith("TEXT"):
            file.drop(LANDSLIDES, name)


def make_way(file: GeoPackage, names: Collection[str]) -> None:
    """Landslip is about to fill these columns for the first time, so any such are a user's."""
    for layer in (LANDSLIDES, REJECTED, RETIRED):
        for name in (name for name in file.fields(layer) if name.lower() in names):
            (free,) = distinct([f"{name}_own"], file.fields(layer))
            file.rename(layer, name, free)
            log.warning(
                "Your column %s of %s is now %s: Landslip needs its name.", name, layer, free
            )
