"""The commands. Their parameters are named as the Python API's keywords, and passed straight on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

import landslip
from landslip.cli import options as o
from landslip.cli import text
from landslip.cli.running import run

app = Typer(
    help="Aerial and satellite imagery in, landslide inventory out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        echo(f"landslip {landslip.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def detect(
    scenes: Annotated[list[Path], Argument(help="Rasters, or folders of them.")],
    output: o.Output,
    model: o.Model = None,
    threshold: o.Threshold = None,
    min_area: o.MinArea = None,
    outputs: Annotated[
        str, Option(metavar="LIST", help="What to write beside summary.json.")
    ] = "probability,mask,polygons,report",
    format: o.Format = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    dem: o.Dem = None,
    dem_unit: o.DemUnit = None,
    min_slope: o.MinSlope = None,
    before: o.Before = None,
    before_bands: o.BeforeBands = None,
    before_range: o.BeforeRange = None,
    before_nodata: o.BeforeNodata = None,
    bands: o.Bands = None,
    range: o.Range = None,
    pixel_size: o.PixelSize = None,
    nodata: o.Nodata = None,
    aoi: o.Aoi = None,
    exclude: o.Exclude = None,
    window: o.Window = None,
    stride: o.Stride = None,
    blur: o.Blur = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    block: o.Block = 2048,
) -> None:
    """Map the landslides in imagery."""
    run("detect", locals(), text.detections)


@app.command()
def vectorize(
    probability: Annotated[Path, Argument(help="A probability.tif, or the folder that holds it.")],
    output: o.Output,
    threshold: o.Threshold = None,
    min_area: o.MinArea = None,
    format: o.Format = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    dem: o.Dem = None,
    dem_unit: o.DemUnit = None,
    min_slope: o.MinSlope = None,
    pixel_size: o.PixelSize = None,
    workers: o.Workers = None,
) -> None:
    """Make the mask and polygons again, at another threshold, without the network."""
    run("vectorize", locals(), text.summary)


@app.command()
def score(
    prediction: Annotated[Path, Argument(help="A mask, polygons, a result, or a folder of them.")],
    truth: Annotated[Path, Argument(help="A mask, polygons, a folder of them, or a data set.")],
    output: o.ScoresOutput = None,
    overwrite: o.Rescore = False,
    threshold: o.Threshold = None,
    match_iou: o.MatchIou = 0.5,
    landslide_value: o.LandslideValue = None,
    ignore_value: o.IgnoreValue = None,
    json: o.Json = False,
    pixel_size: o.PixelSize = None,
    aoi: o.Aoi = None,
    exclude: o.Exclude = None,
    workers: o.Workers = None,
) -> None:
    """Compare a result with a reference."""
    run("score", locals(), text.scores)


@app.command()
def evaluate(
    dataset: Annotated[Path, Argument(help="A folder with images and masks, or one scene.")],
    model: o.Model = None,
    labels: o.Labels = None,
    output: o.ScoresOutput = None,
    overwrite: o.Rescore = False,
    threshold: o.Threshold = None,
    min_area: o.MinArea = None,
    match_iou: o.MatchIou = 0.5,
    landslide_value: o.LandslideValue = None,
    ignore_value: o.IgnoreValue = None,
    json: o.Json = False,
    bands: o.Bands = None,
    range: o.Range = None,
    pixel_size: o.PixelSize = None,
    nodata: o.Nodata = None,
    aoi: o.Aoi = None,
    exclude: o.Exclude = None,
    window: o.Window = None,
    stride: o.Stride = None,
    blur: o.Blur = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    workers: o.Workers = None,
) -> None:
    """Score a model on labelled images, by the same path as detect."""
    run("evaluate", locals(), text.scores)


@app.command()
def train(
    dataset: Annotated[Path, Argument(help="A folder with images and masks, or one scene.")],
    output: o.Output,
    recipe: Annotated[
        str,
        Option(metavar="NAME|FILE", help="finetune, van-uperattn, lights-transformer, bundled."),
    ] = "finetune",
    network: Annotated[str | None, Option(metavar="NAME", help="Train this network anew.")] = None,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Go on from this model.")
    ] = None,
    val: o.Val = None,
    labels: o.Labels = None,
    steps: o.Steps = None,
    minutes: Annotated[float | None, Option(metavar="N", help="Train for this long.")] = None,
    batch: Annotated[int | None, Option(metavar="N", help="Tiles in a step.")] = None,
    pretrained: o.Pretrained = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of the split and the sampling.")] = None,
    set: o.Set = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an unfinished run.")] = False,
    json: o.Json = False,
    landslide_value: o.LandslideValue = None,
    ignore_value: o.IgnoreValue = None,
    bands: o.Bands = None,
    range: o.Range = None,
    pixel_size: o.PixelSize = None,
    nodata: o.Nodata = None,
    aoi: o.Aoi = None,
    exclude: o.Exclude = None,
    device: o.Device = "auto",
    devices: o.Devices = 1,
) -> None:
    """Fine-tune the bundled model, or train by a recipe."""
    run("train", locals(), text.trained)


@app.command()
def compare(
    experiment: Annotated[
        str, Argument(help="A TOML file, or a built-in name such as van-table7.")
    ],
    output: o.Output,
    data: Annotated[
        Path | None, Option(metavar="DATASET", help="Default: the one that the experiment names.")
    ] = None,
    val: o.Val = None,
    steps: o.Steps = None,
    pretrained: o.Pretrained = None,
    set: o.Set = None,
    json: o.Json = False,
    device: o.Device = "auto",
) -> None:
    """Train several recipes on one split, and score them in one table. It resumes."""
    run("compare", locals(), text.compared)


@app.command()
def inspect(
    path: Annotated[
        Path | None, Argument(help="A scene, data set or model. Default: the bundled model.")
    ] = None,
    model: o.Model = None,
    labels: o.Labels = None,
    val: Annotated[
        Path | None, Option(metavar="DATASET", help="Look for duplicates between this and PATH.")
    ] = None,
    sheet: Annotated[
        Path | None,
        Option(metavar="FILE", help="A data set's contact sheet. Default: a temporary PNG."),
    ] = None,
    landslide_value: o.LandslideValue = None,
    ignore_value: o.IgnoreValue = None,
    json: o.Json = False,
    bands: o.Bands = None,
    range: o.Range = None,
    pixel_size: o.PixelSize = None,
    nodata: o.Nodata = None,
    aoi: o.Aoi = None,
    exclude: o.Exclude = None,
) -> None:
    """Show how a scene, a data set or a model will be read."""
    run("inspect", locals(), text.facts)


@app.command()
def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The ONNX file.")],
    model: Annotated[Path | None, Argument(help="Default: the bundled model.")] = None,
    deepness: Annotated[bool, Option("--deepness", help="For the QGIS Deepness plug-in.")] = False,
    window: Annotated[
        int | None, Option(metavar="N", help="Fix the side of the input, a multiple of 32.")
    ] = None,
    pixel_size: Annotated[
        float | None, Option(metavar="M", help="Metres, at which Deepness is to run it.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
    json: o.Json = False,
) -> None:
    """Write a model as ONNX, and check it in ONNX Runtime."""
    run("export", locals(), text.exported)


@app.command()
def demo(
    output: o.Output = Path("landslip-demo"), overwrite: o.Overwrite = False, json: o.Json = False
) -> None:
    """Draw a small synthetic scene, and detect its landslides."""
    run("demo", locals(), text.detections)
