"""What the page may ask for. All places are columns and rows of the result's grid."""

from typing import Annotated, Literal

from pydantic import Field

from landslip.errors import LandslipError
from landslip.files import Settings
from landslip.imagery.box import Box
from landslip.options import POINTS

MOST_TARGETS = 5000
LONGEST_NOTE = 2000

Ordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Ordinate, Ordinate]
Ring = Annotated[list[Point], Field(min_length=3)]
Polygon = Annotated[list[Ring], Field(min_length=1)]
Key = Annotated[int, Field(gt=-(2**53), lt=2**53)]


class StaleError(LandslipError):
    """The page asked on the strength of something that has changed since."""


class View(Settings):
    left: Ordinate
    top: Ordinate
    right: Ordinate
    bottom: Ordinate
    pixel: float = Field(1, gt=0, le=1e6)
    """The side of one of the screen's pixels."""

    @property
    def box(self) -> Box:
        return Box(int(self.top), int(self.left), int(self.bottom) + 1, int(self.right) + 1)


class Place(Settings):
    x: Ordinate
    y: Ordinate


class Lasso(Settings):
    ring: Ring


class Target(Settings):
    key: Key
    stamp: str
    """Of the outline that the person saw."""


class Decision(Settings):
    do: Literal[
        "confirm",
        "reject",
        "restore",
        "note",
        "reshape",
        "extend",
        "trim",
        "split",
        "merge",
        "draw",
        "dismiss",
        "check",
        "uncheck",
        "judge",
    ]
    frame: str
    """Names the grid that the places are on."""
    targets: list[Target] = Field([], max_length=MOST_TARGETS)
    polygons: list[Polygon] = []
    points: list[Point] = []
    text: str = Field("", max_length=LONGEST_NOTE, pattern=r"^[^\x00]*$")
    verdict: Literal[0, 1] | None = None


class Retrace(Settings):
    """To undo or to redo."""

    step: int


class Order(Settings):
    job: Literal["learn", "tune", "sample", "finish"]
    view: View | None = None
    points: int = POINTS
