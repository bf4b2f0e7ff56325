"""The papers' kinds of figure: confusion matrices, predictions side by side, and heat maps."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from landslip.files import replacing
from landslip.scoring.evaluation import Preview

Previews = Mapping[str, Sequence[Preview]]
"""For each run, the same images."""

_CLASSES = ("Background", "Landslide")
OUTCOMES = {
    "Background": (0.0, 0.0, 0.0),
    "Missed": (0.34, 0.71, 0.91),
    "False alarm": (0.90, 0.45, 0.0),
    "Landslide": (1.0, 1.0, 1.0),
}


def draw_confusion(path: Path, pixels: Mapping[str, Mapping[str, int]], columns: int) -> None:
    """One matrix for each title, with every true class summing to 1."""
    rows = ceil(len(pixels) / columns)
    figure = Figure((3.2 * columns, 3.1 * rows), layout="constrained")
    for place, (title, count) in enumerate(pixels.items(), 1):
        matrix = np.array([[count["tn"], count["fp"]], [count["fn"], count["tp"]]])
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{share:.3f}", ha="center", va="center", color=colour)
        axes.set_xticks([0, 1], _CLASSES)
        axes.set_yticks([0, 1], _CLASSES, rotation=90, va="center")
        axes.set(xlabel="Predicted", ylabel="True")
        axes.set_title(fill(title, 32), fontsize=10, parse_math=False)
    _save(figure, path)


def draw_predictions(
    path: Path, images: Sequence[str], previews: Previews, percents: Mapping[str, int]
) -> None:
    """Each run's mask at its own threshold, coloured by how it differs from the reference."""
    palette = np.array(list(OUTCOMES.values()))

    def draw(axes: Axes, run: str, preview: Preview) -> None:
        axes.imshow(palette[2 * (preview.percent >= percents[run]) + preview.truth])

    figure = _side_by_side(images, previews, draw)
    keys = [Patch(fc=colour, ec="grey", label=name) for name, colour in OUTCOMES.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    _save(figure, path)


def draw_heat_maps(path: Path, images: Sequence[str], previews: Previews) -> None:
    """Each run's probability over the image."""

    def draw(axes: Axes, run: str, preview: Preview) -> None:
        axes.imshow(preview.picture)
        axes.imshow(preview.percent, cmap="inferno", vmin=0, vmax=100, alpha=0.7)

    figure = _side_by_side(images, previews, draw)
    figure.colorbar(
        ScalarMappable(cmap="inferno"),
        ax=figure.axes,
        location="bottom",
        label="Landslide probability",
        shrink=0.4,
        pad=0.01,
        fraction=0.03,
    )
    _save(figure, path)


def _side_by_side(
    images: Sequence[str], previews: Previews, draw: Callable[[Axes, str, Preview], None]
) -> Figure:
    titles = ["Image", "Reference", *previews]
    figure = Figure((2.1 * len(titles), 2.1 * len(images) + 0.8), layout="constrained")
    grid = figure.subplots(len(images), len(titles), squeeze=False)
    for number, (name, row) in enumerate(zip(images, grid, strict=True)):
        first = next(iter(previews.values()))[number]
        row[0].imshow(first.picture)
        row[0].set_ylabel(fill(name, 26), fontsize=8, parse_math=False)
        row[1].imshow(first.truth, cmap="gray", vmin=0, vmax=1)
        for axes, (run, own) in zip(row[2:], previews.items(), strict=True):
            draw(axes, run, own[number])
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(fill(title, 24), fontsize=10, parse_math=False)
    return figure


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130)
