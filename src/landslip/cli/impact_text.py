"""What the landslides hit, as text for a person."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

if TYPE_CHECKING:
    from landslip.exposure.figures import AssetImpact, Hit, Impact

MOST_ZONES = 20


def impact_text(impact: Impact) -> str:
    first = f"{_counted(impact['count'], 'landslide')}, {impact['area_m2']:,.0f} m²"
    if (mapped := impact["mapped_area_m2"]) is None:
        first += (
            ". Nothing says what ground was mapped, so what is not hit may not be safe. "
            "Give that ground with --aoi."
        )
    else:
        first += f" of {mapped / 1e6:,.3f} km² mapped."
    parts = [first]
    parts += ["\n".join(_asset(n, own, impact["buffer_m"])) for n, own in impact["assets"].items()]
    if impact["zones"]:
        parts.append("\n".join(_zones(impact)))
    if density := impact["density"]:
        parts.append(f"The density has cells of {density['cell_m']:,g} m.")
    return "\n\n".join(parts)


def _asset(name: str, asset: AssetImpact, buffer: float) -> Iterator[str]:
    line = f"{name}: {asset['hit']:,} of {asset['features']:,} hit"
    if buffer:
        line += f" or within {buffer:,g} m ({asset['touched']:,} touched)"
    line = ", ".join([line, *_amounts(asset)])
    if asset["hit"] and asset["confirmed"] is not None:
        line += f"; {asset['confirmed']:,} by confirmed landslides"
    yield f"{line}."
    if asset["unknown"]:
        yield (
            f"  {asset['unknown']:,} unknown: not hit, but not wholly on ground that was seen "
            f"(layer {asset['unknown_layer']})."
        )
    if asset["unplaced"]:
        yield f"  {_counted(asset['unplaced'], 'row')} with no geometry."
    for hit in asset["worst"]:
        away = f"{hit['distance_m']:,.1f} m away" if round(hit["distance_m"], 3) else "touched"
        ids = hit["landslides"]
        by = f"landslide {ids[0]}" if len(ids) == 1 else f"{len(ids):,} landslides"
        label = _plain(hit["name"] or f"row {hit['row']:,}")
        yield f"  {label}: {', '.join([away, *_amounts(hit)])}, by {by}"


def _amounts(own: AssetImpact | Hit) -> list[str]:
    amounts = ((own["length_m"], "m"), (own["area_m2"], "m²"))
    return [f"{amount:,.{int(amount < 10)}f} {unit}" for amount, unit in amounts if amount]


def _zones(impact: Impact) -> Iterator[str]:
    """The worst first."""
    zones = sorted(impact["zones"], key=lambda own: (-own["area_m2"], -(own["mapped_share"] or 0)))
    rows = [("Zone", "Landslides", "Area, m²", "Mapped")]
    for zone in zones[:MOST_ZONES]:
        figures = f"{zone['count']:,}", f"{zone['area_m2']:,.0f}"
        if zone["mapped_share"] == 0 and not zone["area_m2"]:
            figures = "–", "–"  # nobody looked, so 0 would mislead
        rows.append((_plain(zone["name"]), *figures, _share(zone["mapped_share"])))
    if (rest := impact["no_zone"]) and (rest["count"] or round(rest["area_m2"])):
        rows.append(("In no zone", f"{rest['count']:,}", f"{rest['area_m2']:,.0f}", ""))
    width = max(cell_len(row[0]) for row in rows)
    for name, count, area, share in rows:
        yield f"{set_cell_size(name, width)}{count:>12}{area:>15}{share:>10}".rstrip()
    if len(zones) > MOST_ZONES:
        yield f"impact.gpkg has {_counted(len(zones) - MOST_ZONES, 'more zone')}."


def _share(share: float | None) -> str:
    """Rounding never makes it none or all."""
    if share is None:
        return "unknown"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 0.9999 else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _plain(name: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in name).split())
