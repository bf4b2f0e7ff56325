"""Scheduling a scene's blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import floor
from pathlib import Path
from typing import NamedTuple, Protocol

from landslip.detection.engine import Engine
from landslip.detection.fusion import Fused, fuse_block, on_scene
from landslip.detection.probability import FusedProbability, View
from landslip.detection.scale import steadiest_shape
from landslip.detection.store import FolderStore, Store
from landslip.detection.windows import Block, Windows
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.scene import Scene
from landslip.imagery.spec import SceneSpec
from landslip.model.card import MULTIPLE, Card
from landslip.options import BLOCK
from landslip.parallel import R, Spread, T, on_threads, ordered_map
from landslip.progress import Progress, silent, tracked

WIDEST_STRIP = 32_768
SIMPLE = 5
"""The greatest denominator of a simple fraction, but for those with 1 above."""


def working_shape(grid: Grid, card: Card) -> Shape:
    """The shape at which the model's network sees a scene, as far as its grid tells."""
    if card.windowing.mode == "resize":
        return card.windowing.size, card.windowing.size
    down, across = _factors(grid, card)
    return max(1, round(grid.shape[0] * down)), max(1, round(grid.shape[1] * across))


def _factors(grid: Grid, card: Card) -> Sequence[float | Fraction]:
    """For local windows they are simple fractions, which two cuts of one scene will share."""
    factors = grid.working_factors(card.pixel_size, card.least_side)
    if card.windowing.mode != "local":
        return factors
    return [
        Fraction(f).limit_denominator(SIMPLE) if f > 1 / SIMPLE else Fraction(1, round(1 / f))
        for f in factors
    ]


def window_offset(grid: Grid, card: Card) -> Shape:
    """How far ahead of a scene its windows begin.

    A network's answer moves a little with where its stride falls. So local windows are aligned to
    the map, not to the file, and the same ground gets the same answer however it is cut.
    """
    if card.windowing.mode != "local":
        return 0, 0
    down, across = (floor(at * f) for at, f in zip(grid.corner, _factors(grid, card), strict=True))
    return down % MULTIPLE, across % MULTIPLE


class Executor(Protocol):
    """What runs blocks in place of this process's threads."""

    name: str
    precision: str

    def fuse(
        self, spec: SceneSpec, windows: Windows, blocks: Sequence[Block]
    ) -> Iterator[tuple[Block, Fused | None]]: ...

    def map(self, work: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]: ...

    def over(
        self, view: FusedProbability, work: Callable[[View, Box], R], boxes: Sequence[Box]
    ) -> Iterator[R]: ...


class Detection(NamedTuple):
    probability: FusedProbability
    resumed_blocks: int


@dataclass(frozen=True)
class Detector:
    """A model that is ready to run. `detect`, `evaluate` and validation all go through here."""

    card: Card
    engine: Engine | Executor
    workers: int = 1
    block: int = BLOCK
    clouds: bool = False
    """Whether what the model takes for cloud is left unmapped."""

    def shape_for(self, scene: Scene) -> Shape:
        """The working shape, which for a scene with no pixel size may take a trial."""
        shrinks = self.card.seek_scale and self.card.windowing.mode in ("free", "local")
        if scene.grid.measurable or not shrinks:
            return working_shape(scene.grid, self.card)

        def predict(shape: Shape, places: Sequence[Box]) -> FusedProbability:
            windows = self._windows(shape)
            near = [box.rescaled(scene.grid.shape, shape).grown(1) for box in places]
            blocks = windows.blocks((BLOCK // 4, BLOCK // 4))
            store: dict[Block, Fused | None] = dict.fromkeys(blocks)
            work = [
                block
                for block in blocks
                if not all(on_scene(scene, windows, block).overlap(box).empty for box in near)
            ]
            store.update(self._fuse(scene, windows, work))
            return FusedProbability(scene, windows, blocks, store, 0)

        return steadiest_shape(scene, predict)

    def run(
        self, scene: Scene, scratch: Path, progress: Progress = silent, shape: Shape | None = None
    ) -> Detection:
        """Run the network over a scene, but for the blocks that are already in `scratch`.

        The result reads from `scratch` and from the scene, so both must outlive it.
        """
        windows = self._windows(
            shape or self.shape_for(scene), window_offset(scene.grid, self.card)
        )
        blocks = windows.blocks(self._block_shape(scene, windows))
        small = windows.shape[0] * windows.shape[1] <= min(self.block, BLOCK // 2) ** 2
        # A small scene is too quick to be worth resuming.
        store: Store = {} if small or len(blocks) == 1 else FolderStore(scratch)
        blocks = [
            b for b in blocks if scene.may_have_data(on_scene(scene, windows, b), windows.shape)
        ]
        work = [block for block in blocks if block not in store]
        for block, fused in tracked(
            self._fuse(scene, windows, work), len(work), "Detecting", progress
        ):
            store[block] = fused
        blur = self.card.windowing.blur
        probability = FusedProbability(scene, windows, blocks, store, blur, self.clouds)
        return Detection(probability, len(blocks) - len(work))

    @property
    def spread(self) -> Spread:
        """Where work that needs no network is done."""
        return on_threads(self.workers) if isinstance(self.engine, Engine) else self.engine.map

    def over(self, view: View, work: Callable[[View, Box], R], boxes: Sequence[Box]) -> Iterator[R]:
        """Work on boxes of a view, in order. That on one of this detector's own can travel."""
        if isinstance(self.engine, Engine) or not isinstance(view, FusedProbability):
            return ordered_map(partial(work, view), boxes, self.workers)
        return self.engine.over(view, work, boxes)

    def _windows(self, shape: Shape, before: Shape = (0, 0)) -> Windows:
        return replace(
            Windows.plan(shape, self.card.windowing, before), stride=self.card.fusion_stride
        )

    def _fuse(
        self, scene: Scene, windows: Windows, blocks: Sequence[Block]
    ) -> Iterator[tuple[Block, Fused | None]]:
        engine = self.engine
        if not isinstance(engine, Engine):
            return engine.fuse(scene.spec, windows, blocks)
        return ordered_map(
            lambda b: (b, fuse_block(scene, engine, windows, b)), blocks, self.workers
        )

    def _block_shape(self, scene: Scene, windows: Windows) -> Shape:
        """Not a function of the workers, so that a run can resume with another number of them."""
        height, width = windows.shape
        side = self.block
        while side > windows.down.size / 2 and height * width < 16 * side**2:
            side //= 2  # a small scene still needs enough blocks to share out
        if scene.spec.striped and side == BLOCK:
            # Any part of a strip costs the whole strip to decode.
            across = min(width, WIDEST_STRIP)
            return side**2 // across, across
        return side, side
