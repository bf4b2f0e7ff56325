"""Every option, declared once, in the group that is used together.

An operation names its keywords, and makes its groups from them. The command line, the keywords'
descriptions and the manual's table are all made from what stands here. Values are checked here
too, so the command passes them on as text. Nothing heavy may be imported.
"""

import datetime
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from landslip.errors import OptionError
from landslip.files import Settings, parse_settings
from landslip.parallel import usable_cores

Clouds = Literal["auto", "off"]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "bf16"]
Unit = Literal["m", "ft"]
Window = int | Literal["whole"]

OUTPUTS = ("probability", "mask", "polygons", "report")
MATCH_IOU = 0.5
POINTS = 500

BLOCK = 2048
"""The side of a block in working pixels. It changes speed and memory, never the result."""

MAX_DEFAULT_WORKERS = 16
"""Each worker holds a block and a window's activations, and reading stops scaling near here."""


def _at_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str | os.PathLike) else value


def _names(value: str | Collection[str]) -> list[str]:
    texts = [value] if isinstance(value, str) else value or ()
    return [name.strip().lower() for text in texts for name in text.split(",")]


def _at_slash(value: object) -> object:
    """One day stands for itself, and an end that is left out is open."""
    if isinstance(value, datetime.date):
        return value, value
    ends = value.split("/") if isinstance(value, str) else None
    return [e.strip(". ") or None for e in ends * (2 if len(ends) == 1 else 1)] if ends else value


def _in_order(ends: tuple[Any, Any]) -> tuple[Any, Any]:
    if all(ends) and ends[0] > ends[1]:
        raise ValueError("the earlier date comes first, as in 2024-04-03/2024-04-10")
    return ends


Dates = Annotated[
    tuple[datetime.date | None, datetime.date | None],
    BeforeValidator(_at_slash),
    AfterValidator(_in_order),
]
"""The first and the last day, both included."""
Indexes = Annotated[tuple[int, ...], BeforeValidator(_at_commas)]
Range = Annotated[tuple[float, float], BeforeValidator(_at_commas)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_one_or_more)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


def option(
    metavar: str, text: str, default: Any = None, *, repeats: bool = False, **limits: Any
) -> Any:
    """A field with its help. One with no `metavar` is a switch; one that `repeats` is a list."""
    extra: Any = {"metavar": metavar, "repeats": repeats}
    return Field(default, description=text, json_schema_extra=extra, **limits)


class Options(Settings):
    """A group of options. `heading` stands over them in the command's help."""

    heading: ClassVar[str] = "Options"

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """This group's share of an operation's keywords. None means the default."""
        own = {name: keywords[name] for name in cls.model_fields if keywords.get(name) is not None}
        return parse_settings(cls, own, "Options", flag)


class ModelOptions(Options):
    model: Path | None = option("FILE", "A model file. Default: the bundled model.")
    clouds: Clouds = option("auto|off", "Default: cloud is left unmapped. off maps it too.", "auto")


class CriteriaOptions(Options):
    threshold: float | None = option(
        "P", "The least probability of a landslide, from 0 to 1. Default: the model's.", gt=0, le=1
    )
    min_area: float | None = option(
        "M2", "Smaller landslides are dropped. Square metres. Default: the model's.", ge=0
    )


class OutputOptions(Options):
    outputs: Names = option(
        "LIST", f"What to write beside summary.json, of {', '.join(OUTPUTS)}. Default: all.",
        OUTPUTS, repeats=True,
    )  # fmt: skip
    format: Names | None = option(
        "LIST", "Also write any of geojson, shapefile, csv and kmz.", repeats=True
    )
    overwrite: bool = option("", "Replace finished results. Edited files are kept aside.", False)


class SceneOptions(Options):
    heading = "Several scenes"

    merge: bool = option("", "Make one inventory of all the scenes.", False)
    name: str | None = option("NAME", "The folder and title of a single or merged result.")
    dates: Dates | None = option("FROM/TO", "Which items of a catalogue to take, with --aoi.")
    date: datetime.date | None = option(
        "YYYY-MM-DD", "When the scene was taken. Of several, those that do not say."
    )

    @field_validator("name")
    @classmethod
    def _one_folder(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(
            r'[^.\s][^/\\:*?"<>|\x00-\x1f]*', name.rstrip(". ")
        ):
            raise ValueError('it names a folder, so it cannot begin with a dot or hold /\\:*?"<>|')
        return name and name.rstrip(". ")


class ReportOptions(Options):
    heading = "The report"

    title: str | None = option("TEXT", "The report's title.")
    author: str | None = option("TEXT", "Who made the inventory.")


class ReviewOptions(Options):
    port: int = option("N", "On this computer. Default: any that is free.", 0, ge=0, le=65535)
    no_browser: bool = option("", "Only print the link.", False)


class UpdateOptions(Options):
    edits: Path | None = option("FILE", "A corrected copy of the layer of landslides.")
    checked: Path | None = option(
        "FILE", "Checked ground. With --edits, the copy counts only there."
    )
    learn: bool = option("", "Fit the model to the corrections, and map the rest again.", False)
    undo: bool = option("", "Go back to the state before the last update.", False)


class ImpactOptions(Options):
    assets: Paths = option("FILE", "Roads, rivers, buildings: any geometry.", (), repeats=True)
    zones: Path | None = option("FILE", "Polygons, such as districts, to give totals for.")
    zone_name: str | None = option("COLUMN", "The zones' column of names. Default: a likely one.")
    buffer: float = option("M", "Assets this near to a landslide count as hit.", 0, ge=0)
    density: float | None = option("M", "The side of a cell of density.tif.", gt=0)


class ReadOptions(Options):
    """What the user knows about a scene that its file does not say, or says wrongly."""

    heading = "Reading the scene"

    bands: Indexes | None = option("3,2,1", "The scene's bands, from 1, in the model's order.")
    range: Range | None = option("LO,HI", "The stored values that mean black and white.")
    pixel_size: float | None = option("M", "Metres, for an image with no CRS or a wrong one.", gt=0)
    nodata: float | None = option(
        "V", "For a file that declares no nodata value, or a wrong one.", allow_inf_nan=True
    )
    aoi: Paths = option(
        "FILE", "Where to look: polygons, or a raster's non-zero pixels.", (), repeats=True
    )
    exclude: Paths = option("FILE", "Where not to look, in the same forms.", (), repeats=True)

    @field_validator("range")
    @classmethod
    def _ascending(cls, value: tuple[float, float] | None) -> tuple[float, float] | None:
        if value is not None and value[0] >= value[1]:
            raise ValueError("black must be below white, as in 0,3000")
        return value


class LabelOptions(Options):
    heading = "Reading the labels"

    landslide_value: float | tuple[int, int, int] | None = option(
        "V", "The reference's value for landslide, if it has several."
    )
    where: str | None = option(
        "SQL", "Which of the reference's rows, as in \"class = 'landslide'\"."
    )
    ignore_value: float | tuple[int, int, int] | None = option("V", "The masks' value for no data.")


class Terrain(Options):
    heading = "Terrain"

    dem: Path | None = option("FILE", "Heights, for each landslide's slope and aspect.")
    dem_unit: Unit | None = option("m|ft", "The unit of those heights, if the file does not say.")
    min_slope: float | None = option("DEGREES", "Drop what lies on flatter ground.", ge=0, lt=90)

    @model_validator(mode="after")
    def _has_dem(self) -> Self:
        if (self.min_slope or self.dem_unit) and self.dem is None:
            raise ValueError("--min-slope and --dem-unit need --dem")
        return self


class BeforeOptions(Options):
    heading = "Before and after"

    before: Paths = option(
        "SCENE", "Earlier imagery, to tell new scars from old.", (), repeats=True
    )
    before_dates: Dates | None = option(
        "FROM/TO", "Its items, if it is a catalogue. Default: all earlier ones."
    )
    before_bands: Indexes | None = option("3,2,1", "The earlier image's bands.")
    before_range: Range | None = option("LO,HI", "Its values of black and white.")
    before_nodata: float | None = option("V", "Its nodata value.", allow_inf_nan=True)

    @model_validator(mode="after")
    def _has_image(self) -> Self:
        if not self.before and self.model_fields_set:
            raise ValueError("the --before-… options need --before")
        return self


class WindowOptions(Options):
    heading = "Windows, for research"

    window: Window | None = option(
        "N|whole", "A window's side in pixels, a multiple of 32. It keeps its share of overlap."
    )
    stride: int | None = option("N", "Pixels from one window to the next.")
    blur: float | None = option("SIGMA", "Blur the fused probability, by this many pixels.")


class Hardware(Options):
    heading = "Where it runs"

    device: Device = option("auto|cpu|cuda", "Default: a GPU if one can be used.", "auto")
    precision: Precision = option(
        "auto|fp32|bf16", "Default: bf16 where the hardware has it.", "auto"
    )
    workers: int | None = option("N", "Threads. Default: the cores, up to 16.", ge=1, le=1024)
    devices: int = option("N", "GPUs, or CPU processes, that share each batch.", 1, ge=1, le=64)
    cluster: str | None = option("ADDRESS", "A Dask scheduler whose workers run the network.")
    block: int = option(
        "N", "A unit of work's side in pixels. On a CPU it never changes the result.", BLOCK, ge=1
    )

    @property
    def threads(self) -> int:
        return self.workers or min(usable_cores(), MAX_DEFAULT_WORKERS)


class DataOptions(Options):
    heading = "Labelled data"

    labels: Path | None = option("FILE", "The landslides of the scenes, as polygons or a mask.")
    all_checked: bool = option("", "The polygons are complete for the whole scene.", False)
    val: Path | None = option("DATASET", "Validate on this. Default: a split.")
    data: Path | None = option("DATASET", "Default: the one that the experiment names.")
    sheet: Path | None = option("FILE", "A data set's contact sheet. Default: a temporary PNG.")


class ScoreOptions(Options):
    match_iou: float = option(
        "IOU", "The overlap at which a landslide counts as found.", MATCH_IOU, gt=0, le=1
    )


class TrainOptions(Options):
    heading = "Training"

    recipe: Path = option(
        "NAME|FILE", "finetune, van-uperattn, lights-transformer, or your own.", Path("finetune")
    )
    network: str | None = option("NAME", "Train this network anew.")
    from_model: Path | None = option("MODEL", "Go on from this model.")
    steps: int | None = option("N", "Train for this many steps.")
    minutes: float | None = option("N", "Train for this long.")
    batch: int | None = option("N", "Tiles in a step.")
    pretrained: bool | Path | None = option(
        "", "Download the encoder's weights, or don't. In Python, also the file that holds them."
    )
    seed: int | None = option("N", "Of the split and the sampling.")
    set: dict[str, Any] | list[str] | None = option(
        "KEY=VALUE", "Change any field of the recipe. In Python, also a mapping.", repeats=True
    )
    resume: bool = option("", "Go on with an unfinished run.", False)

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.network is not None and self.from_model is not None:
            raise ValueError("--from goes on with that model's network, so it excludes --network")
        return self


class SampleOptions(Options):
    n: int = option("N", "How many points.", POINTS, ge=40, le=100_000)
    seed: int | None = option("N", "Of the random choices.", ge=0)


class ExportOptions(Options):
    deepness: bool = option("", "For the QGIS Deepness plug-in.", False)


def declared() -> dict[str, tuple[str, Any]]:
    """Each option's heading and field, by its keyword."""
    groups = [group for group in Options.__subclasses__() if group.__module__ == __name__]
    return {name: (g.heading, field) for g in groups for name, field in g.model_fields.items()}


def flag(keyword: str) -> str:
    """An option as the command spells it."""
    if len(keyword) == 1:
        return f"-{keyword}"
    return (
        "--from" if keyword == "from_model" else f"--{keyword.partition('.')[0].replace('_', '-')}"
    )


def chosen(keyword: str, names: Collection[str], choices: Mapping[str, str]) -> tuple[str, ...]:
    """What some names stand for, each once, leaving out those that stand for nothing."""
    if unknown := set(names) - set(choices):
        raise OptionError(
            f"{flag(keyword)}: there is no {min(unknown)!r}. Choose from: {', '.join(choices)}."
        )
    return tuple(dict.fromkeys(value for name, value in choices.items() if value and name in names))
