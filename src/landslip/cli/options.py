"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

READING, RESEARCH, HARDWARE = "Reading the scene", "Windows, for research", "Where it runs"
CONTEXT = "Terrain, and before and after"


def _numbers(kind: Callable[[str], float], example: str) -> Callable[[str], Any]:
    def parse(text: str) -> tuple[float, ...]:
        try:
            return tuple(kind(part) for part in text.split(","))
        except ValueError:
            raise BadParameter(f"{text!r} is not numbers with commas, such as {example}") from None

    return parse


def _window(text: str) -> int | str:
    if text != "whole" and not text.isdecimal():
        raise BadParameter(f"{text!r} is neither a number of pixels nor 'whole'")
    return text if text == "whole" else int(text)


def _option(panel: str | None, metavar: str, text: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **more)


Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace finished results. Edited files are kept aside.")
]
Rescore = Annotated[bool, Option("--overwrite", help="Replace the scores in the output folder.")]
Model = Annotated[Path | None, _option(None, "FILE", "A model file. Default: the bundled model.")]
Threshold = Annotated[
    float | None, _option(None, "P", "The least probability of a landslide, from 0 to 1.")
]
MinArea = Annotated[float | None, _option(None, "M2", "Drop smaller landslides.")]
Format = Annotated[
    list[str] | None, _option(None, "LIST", "Also write any of geojson, shapefile and csv.")
]
MatchIou = Annotated[
    float, Option(metavar="IOU", help="The overlap at which a landslide counts as found.")
]
ScoresOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="DIR", help="Write a report, and maps of hits and misses."),
]
Labels = Annotated[
    Path | None, _option(None, "FILE", "The landslides of one scene, as polygons or a mask.")
]
LandslideValue = Annotated[
    float | None, _option(None, "V", "The reference's value for landslide, if it has several.")
]
IgnoreValue = Annotated[float | None, _option(None, "V", "The masks' value for no data.")]

Val = Annotated[Path | None, _option(None, "DATASET", "Validate on this. Default: a split.")]
Steps = Annotated[int | None, _option(None, "N", "Train for this many steps.")]
Pretrained = Annotated[
    bool | None,
    Option("--pretrained/--no-pretrained", help="Download the encoder's weights, or don't."),
]
Set = Annotated[list[str] | None, _option(None, "KEY=VALUE", "Change any field of the recipe.")]

Bands = Annotated[
    Any,
    _option(
        READING,
        "3,2,1",
        "The scene's bands, from 1, in the model's order.",
        parser=_numbers(int, "3,2,1"),
    ),
]
Range = Annotated[
    Any,
    _option(
        READING, "LO,HI", "The values that mean black and white.", parser=_numbers(float, "0,3000")
    ),
]
PixelSize = Annotated[
    float | None, _option(READING, "M", "Metres, for an image with no CRS or a wrong one.")
]
Nodata = Annotated[
    float | None, _option(READING, "V", "For a file that declares none, or a wrong one.")
]
Aoi = Annotated[Path | None, _option(READING, "FILE", "Where to look: polygons or a raster.")]
Exclude = Annotated[Path | None, _option(READING, "FILE", "Where not to look, such as cloud.")]

Dem = Annotated[
    Path | None, _option(CONTEXT, "FILE", "Heights, for each landslide's slope and aspect.")
]
DemUnit = Annotated[str | None, _option(CONTEXT, "m|ft", "Of its heights, if it does not say.")]
MinSlope = Annotated[float | None, _option(CONTEXT, "DEGREES", "Drop what lies on flatter ground.")]
Before = Annotated[
    Path | None, _option(CONTEXT, "SCENE", "An earlier image, to tell new scars from old.")
]
BeforeBands = Annotated[
    Any, _option(CONTEXT, "3,2,1", "Its --bands.", parser=_numbers(int, "3,2,1"))
]
BeforeRange = Annotated[
    Any, _option(CONTEXT, "LO,HI", "Its --range.", parser=_numbers(float, "0,3000"))
]
BeforeNodata = Annotated[float | None, _option(CONTEXT, "V", "Its --nodata.")]

Window = Annotated[
    Any, _option(RESEARCH, "N|whole", "The side of a window, a multiple of 32.", parser=_window)
]
Stride = Annotated[int | None, _option(RESEARCH, "N", "Pixels from one window to the next.")]
Blur = Annotated[float | None, _option(RESEARCH, "SIGMA", "Blur the fused probability.")]

Device = Annotated[str, _option(HARDWARE, "auto|cpu|cuda", "Default: a GPU if one can be used.")]
Precision = Annotated[
    str, _option(HARDWARE, "auto|fp32|bf16", "Default: bf16 where the hardware has it.")
]
Workers = Annotated[int | None, _option(HARDWARE, "N", "Threads. Default: the cores, up to 16.")]
Devices = Annotated[int, _option(HARDWARE, "N", "GPUs, or CPU processes, that share each batch.")]
Cluster = Annotated[
    str | None, _option(HARDWARE, "ADDRESS", "A Dask scheduler whose workers run the network.")
]
Block = Annotated[
    int, _option(HARDWARE, "N", "The side of a unit of work. On a CPU it never changes the result.")
]
