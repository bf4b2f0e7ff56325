"""Running the network over several scenes, each at its own scale, for one grid."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path

from landslip.detection.detector import Detector, working_shape
from landslip.detection.mosaic import Layer, Mosaic, as_layer
from landslip.detection.probability import RIM, View
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Scene
from landslip.imagery.spec import SceneSpec
from landslip.imagery.warping import Shift, Warp, cropped
from landslip.inventory.cog import Compressed, compress, write_cog
from landslip.model.card import Card
from landslip.parallel import ordered_map
from landslip.progress import Progress, silent, tracked

SMALL = 1536**2
"""Pixels, stored or working, up to which a scene has too few blocks to keep many workers busy."""

PIECE = 1024, 1024
"""A scene is read or passed over in pieces of this many of its pixels."""


def is_small(grid: Grid, card: Card) -> bool:
    return max(prod(grid.shape), prod(working_shape(grid, card))) <= SMALL


@dataclass
class Mosaicker:
    """Each scene's view is stored in `scratch` once it is whole, so that a run can resume."""

    detector: Detector
    grid: Grid
    scratch: Path
    progress: Progress
    wanted: Callable[[Box], bool] = lambda box: True
    """Whether anything is wanted in a box of the grid."""
    shape: Shape | None = None
    """The working shape of scenes with no pixel size."""
    part: Box | None = None
    """All of the grid that will be read."""
    resumed_blocks: int = 0

    def run(self, specs: Sequence[SceneSpec], shifts: Sequence[Shift] = ()) -> Mosaic:
        """Small scenes run side by side. Large ones follow, where no better one is clear."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        shifts = shifts or [(0, 0)] * len(specs)
        small = [at for at, spec in enumerate(specs) if is_small(spec.grid, self.detector.card)]
        small *= len(small) > 1
        layers: dict[int, Layer | None] = {}

        def beside_others(at: int) -> Layer | None:
            with gdal_options():
                alone = replace(self.detector, workers=1)
                return self._layer(at, specs[at], shifts[at], Mosaic(self.grid, []), alone, silent)

        with closing(ordered_map(beside_others, small, self.detector.workers)) as mapped:
            layers.update(
                zip(small, tracked(mapped, len(small), "Scenes", self.progress), strict=True)
            )
        for at in sorted(set(range(len(specs))) - set(small)):
            better = Mosaic(self.grid, list(filter(None, map(layers.get, range(at)))))
            layers[at] = self._layer(
                at, specs[at], shifts[at], better, self.detector, self.progress
            )
            self.progress("Scenes", len(layers), len(specs))
        return Mosaic(self.grid, list(filter(None, map(layers.get, range(len(specs))))))

    def _layer(
        self,
        at: int,
        spec: SceneSpec,
        shift: Shift,
        better: Mosaic,
        detector: Detector,
        progress: Progress,
    ) -> Layer | None:
        warp, path = Warp.between(spec.grid, self.grid, shift), self.scratch / f"{at}.tif"
        whole = warp.under(self.part or self.grid.box)
        if whole.empty:
            return None
        part = cropped(warp.source, whole)
        if not path.exists():
            pieces = {piece: warp.over(piece.grown(4)) for piece in whole.tiles(PIECE)}
            needed = [
                piece
                for piece, box in pieces.items()
                if not box.empty and self.wanted(box) and not better.covers(box)
            ]
            if not needed:
                return None
            needed = [whole] if len(needed) == len(pieces) else needed
            within = [box.grown(2 * RIM).overlap(spec.grid.box) for box in needed]
            spec = replace(spec, within=() if within == [spec.grid.box] else tuple(within))
            blocks = self.scratch / str(at)
            with closing(Scene(spec)) as scene:
                shape = None if spec.grid.measurable else self.shape
                fused, resumed = detector.run(scene, blocks, progress, shape)
                self.resumed_blocks += resumed
                tiles = detector.over(fused, partial(_compressed, whole), whole.tiles())
                write_cog(path, Grid(part.shape), tiles, lambda file: None)
            shutil.rmtree(blocks, ignore_errors=True)
        return Layer(path, Warp(part, warp.target), at)


def _compressed(whole: Box, view: View, box: Box) -> Compressed:
    return compress(box.relative_to(whole), None if view.blank(box) else as_layer(view, box))
