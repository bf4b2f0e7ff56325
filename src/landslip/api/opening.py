"""`open`: a result in a program or a notebook."""

from __future__ import annotations

from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landslip.api.inputs import local
from landslip.errors import MissingExtraError, OptionError
from landslip.files import StrPath

if TYPE_CHECKING:
    from landslip.inventory.summary import Summary


class Inventory:
    """A stored result. In a notebook it shows itself as a map with its totals.

    Attributes:
        folder: Where it lies.
        summary: What `summary.json` held when it was opened.
    """

    def __init__(self, folder: Path, summary: Summary) -> None:
        self.folder, self.summary = folder, summary

    @property
    def landslides(self) -> Any:
        """The inventory as it now stands, as a GeoDataFrame."""
        return self.layer("landslides")

    @property
    def coverage(self) -> Any:
        """What was seen and what was not, as a GeoDataFrame."""
        return self.layer("coverage")

    def layer(self, name: str) -> Any:
        """Any layer of `landslides.gpkg`, as a GeoDataFrame. It needs GeoPandas."""
        if not find_spec("geopandas"):
            raise MissingExtraError(
                "A layer as a table needs GeoPandas. Run: pip install geopandas"
            )
        import pyogrio

        from landslip.imagery.vector_layers import vector_path

        path = self.folder / "landslides.gpkg"
        if not path.exists() or name not in pyogrio.list_layers(vector_path(path))[:, 0]:
            raise OptionError(f"{self.folder} has no layer {name!r} in {path.name}.")
        return pyogrio.read_dataframe(vector_path(path), name)

    def __repr__(self) -> str:
        return f"<Inventory of {self.summary['count']:,} landslides in {self.folder}>"

    def _repr_html_(self) -> str:
        from landslip.report.glance import glance

        try:
            return glance(self.folder)
        except OptionError:  # it has no raster to show
            return f"<pre>{escape(repr(self))}</pre>"


def open(result: StrPath | Any) -> Inventory:
    """Open a stored result.

    Args:
        result: Its folder, or what `detect` or `update` returned for it.

    Returns:
        The result, with its `summary` and its `landslides`.
    """
    from landslip.inventory.contents import read_summary
    from landslip.inventory.pending import tell_of_edits
    from landslip.inventory.result import result_folder

    if isinstance(result, dict):
        if len(summaries := [result] if "folder" in result else result["scenes"]) != 1:
            raise OptionError(f"There are {len(summaries)} results. Open one of its `scenes`.")
        result = summaries[0]["folder"]
    local(result=result)
    folder = result_folder(Path(result))
    tell_of_edits(folder)
    summary = read_summary(folder)
    assert summary is not None
    return Inventory(folder, summary)
