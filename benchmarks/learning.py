"""What twenty checked squares, or twenty decisions, gain on the rest of the ground.

python benchmarks/learning.py GROUP... [--model FILE] [--seeds 3] [--steps 250] [--clouds CLOUDS]

A GROUP is a labelled data set, whose labels stand in for the analyst. `--steps` adds a full
fine-tuning on the same squares. CLOUDS is the held-out data set that cloud_chips.py makes.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from new_events import by_group
from rasterio.features import rasterize, shapes
from scipy import ndimage

import landslip
from landslip.adaptation import Lesson, choose_squares, learn
from landslip.adaptation.squares import SIDE
from landslip.datasets.folders import Example, find_examples
from landslip.datasets.labels import open_labels
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.detection.probability import NO_DATA
from landslip.errors import OptionError
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Scene
from landslip.imagery.warping import box_around, frame
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.runs import pitch_of
from landslip.model.file import Model, load_model
from landslip.options import Hardware

COUNT = 20
NONE = np.array([], object)


@dataclass
class Image:
    example: Example
    scene: Scene
    truth: np.ndarray
    known: np.ndarray
    place: Box
    """Where it lies in the mosaic of its group."""


@dataclass
class Mosaic:
    """A group's probabilities as one, since `choose_squares` takes one result."""

    percent: np.ndarray
    grid: Grid

    def read(self, box: Box) -> np.ndarray:
        return self.percent[*box.within(self.grid.box)]

    def blank(self, box: Box) -> bool:
        return False


def detector_of(model: Model) -> Detector:
    engine = open_engine(model, model.card.windowing, Hardware(device="cpu", workers=1))
    return Detector(model.card, engine, clouds=True)


def outlines(mask: np.ndarray) -> np.ndarray:
    found = shapes(mask.view(np.uint8), mask)
    return np.array([shapely.geometry.shape(shape) for shape, _ in found], object)


class Group:
    def __init__(self, folder: Path, model: Model) -> None:
        self.model, self.images = model, []
        examples = find_examples(folder)
        scenes = [example.open(model.card.band_spec) for example in examples]
        pitch = -(-max(max(scene.grid.shape) for scene in scenes) // SIDE) * SIDE
        across = int(np.ceil(np.sqrt(len(scenes))))
        for number, (example, scene) in enumerate(zip(examples, scenes, strict=True)):
            truth, known = open_labels(example.labels, scene.grid, example.encoding).read(
                scene.grid.box
            )
            place = scene.grid.box.moved(*(pitch * at for at in divmod(number, across)))
            known = known & scene.valid(scene.grid.box)
            self.images.append(Image(example, scene, truth & known, known, place))
        self.landslides = [outlines(image.truth) for image in self.images]
        self.draft = self.mapped(model)
        grid = Grid((across * pitch, across * pitch))
        self.mosaic = Mosaic(np.full(grid.shape, NO_DATA, np.uint8), grid)
        for image, (percent, _) in zip(self.images, self.draft, strict=True):
            self.mosaic.read(image.place)[image.known] = percent[image.known]

    def mapped(self, model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each image's percents and mask, as `detect` gives them."""
        detector, maps = detector_of(model), []
        criteria = Criteria(threshold=model.card.threshold, min_area=model.card.min_area_m2)
        for image in self.images:
            with tempfile.TemporaryDirectory() as scratch:
                grid = image.scene.grid
                percent = detector.run(image.scene, Path(scratch)).probability.read(grid.box)
            found = Landslides.find(Mosaic(percent, grid), criteria).components
            mask = np.zeros(grid.shape, bool)
            for tile, box in enumerate(found.tiles):
                mask[*box.within(grid.box)] = found.patch(tile)[0].mask(
                    box, pitch_of(grid.shape[1])
                )
            maps.append((percent, mask))
        return maps

    def chosen(self) -> list[Lesson]:
        squares = choose_squares(self.mosaic, self.model.card.threshold, NONE, COUNT)
        return self._checking([box_around(square) for square in squares])

    def at_random(self, seed: int) -> list[Lesson]:
        tiles = self.mosaic.grid.box.tiles((SIDE, SIDE))
        whole = [box for box in tiles if np.mean(self.mosaic.read(box) != NO_DATA) >= 0.75]
        order = np.random.default_rng(seed).permutation(len(whole))
        return self._checking([whole[at] for at in order[:COUNT]])

    def decided(self) -> list[Lesson]:
        """Half are the draft's largest outlines, and half the least certain of its larger half.

        One that is mostly landslide is confirmed as it is. Any other is rejected, and the
        landslides that it held are drawn.
        """
        found = []
        for number, (percent, mask) in enumerate(self.draft):
            labels, _ = ndimage.label(mask)
            for label, span in enumerate(ndimage.find_objects(labels), 1):
                own = labels[span] == label
                found.append((own.sum(), percent[span][own].mean(), number, span, own))
        found.sort(key=lambda row: -row[0])
        doubtful = sorted(found[COUNT // 2 : max(COUNT, len(found) // 2)], key=lambda row: row[1])
        confirmed, rejected = ([np.zeros_like(i.truth) for i in self.images] for _ in range(2))
        for _, _, number, span, own in found[: COUNT // 2] + doubtful[: COUNT // 2]:
            truth = self.images[number].truth[span] & own
            right = 2 * truth.sum() > own.sum()
            confirmed[number][span] |= own if right else truth
            rejected[number][span] |= own & (not right)
        return [
            Lesson(image.scene, NONE, outlines(yes), outlines(no))
            for image, yes, no in zip(self.images, confirmed, rejected, strict=True)
        ]

    def iou(self, maps: list[tuple[np.ndarray, np.ndarray]], lessons: list[Lesson]) -> float:
        """On the ground of which the lessons say nothing. Landslide under cloud is missed."""
        both = either = 0
        for image, (_, mask), lesson in zip(self.images, maps, lessons, strict=True):
            told = [*lesson.checked] or [*lesson.landslides, *lesson.stable]
            rest = image.known & (rasterize(told, mask.shape) == 0) if told else image.known
            both += np.count_nonzero(mask & image.truth & rest)
            either += np.count_nonzero((mask | image.truth) & rest)
        return both / either

    def _checking(self, squares: list[Box]) -> list[Lesson]:
        lessons = []
        for image, landslides in zip(self.images, self.landslides, strict=True):
            parts = (box.overlap(image.place).relative_to(image.place) for box in squares)
            checked = np.array([frame(box) for box in parts if not box.empty], object)
            near = shapely.intersects(landslides, shapely.union_all(checked))
            cut = shapely.intersection(
                shapely.make_valid(landslides[near]), shapely.union_all(checked)
            )
            lessons.append(Lesson(image.scene, checked, cut, NONE))
        return lessons


def fine_tuned(group: Group, lessons: list[Lesson], folder: Path, steps: int) -> Model:
    """By `train`, on whole images with all but the squares marked as unknown."""
    (folder / "data/images").mkdir(parents=True)
    (folder / "data/masks").mkdir()
    for image, lesson in zip(group.images, lessons, strict=True):
        if len(lesson.checked):
            file, grid = image.example.image, image.scene.grid
            (folder / "data/images" / file.name).symlink_to(file.resolve())
            known = image.known & (rasterize(lesson.checked, grid.shape) > 0)
            mask = folder / "data/masks" / f"{file.stem}.tif"
            profile = "GTiff", *grid.shape[::-1], 1, grid.crs, grid.transform, "uint8"
            with rasterio.open(mask, "w", *profile) as written:
                written.write(np.where(known, image.truth, 9).astype(np.uint8), 1)
    trained = landslip.train(
        folder / "data",
        folder / "run",
        from_model=group.model.path,
        steps=steps,
        pixel_size=group.images[0].scene.grid.stated_pixel_size,
        landslide_value=1,
        ignore_value=9,
        device="cpu",
    )
    return load_model(trained["model"])


def cloud_figures(model: Model, clouds: Path) -> str:
    clear, cloud = sum(by_group(detector_of(model), clouds).values())
    return f"{cloud[2] / cloud.sum():.1%} found, {clear[2] / clear.sum():.1%} of clear hidden"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--clouds", type=Path)
    options = parser.parse_args()
    model = load_model(options.model)
    if options.clouds:
        print("Cloud before:", cloud_figures(model, options.clouds))
    print("| Group | Given | Before | After | Gain | Held out | Seconds | CPU seconds | Cloud |")
    for folder in options.groups:
        group = Group(folder, model)
        trials = {"chosen squares": group.chosen(), "decisions": group.decided()}
        trials |= {f"random {seed}": group.at_random(seed) for seed in range(options.seeds)}
        trials |= {"train": trials["chosen squares"]} if options.steps else {}
        for name, lessons in trials.items():
            with tempfile.TemporaryDirectory() as scratch:
                began, used = time.perf_counter(), time.process_time()
                new, held_out = attempt(
                    group, lessons, Path(scratch), name == "train" and options.steps
                )
                times = f"{time.perf_counter() - began:.1f} | {time.process_time() - used:.1f}"
                before = group.iou(group.draft, lessons)
                after = group.iou(group.mapped(new), lessons) if new else before
                wanted = new and options.clouds and not name.startswith("random")
                cloud = cloud_figures(new, options.clouds) if wanted else ""
            figures = f"{before:.3f} | {after:.3f} | {after - before:+.3f}"
            print(
                f"| {folder.name} | {name} | {figures} | {held_out} | {times} | {cloud} |",
                flush=True,
            )


def attempt(
    group: Group, lessons: list[Lesson], folder: Path, steps: int
) -> tuple[Model | None, str]:
    """The new model, if there is one, and what `learn` made of it."""
    if steps:
        return fine_tuned(group, lessons, folder, steps), ""
    path = folder / "model.landslip"
    try:
        learnt = learn(group.model, lessons, path, group.model.card.threshold)
    except OptionError:
        return None, "too little"
    ious = learnt["iou_before"], learnt["iou_after"]
    words = "" if None in ious else "{:.3f} to {:.3f}".format(*ious)
    return (load_model(path), words) if learnt["helped"] else (None, f"{words} refused".strip())


if __name__ == "__main__":
    with gdal_settings():
        main()
