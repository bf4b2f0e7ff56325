"""Finding the labelled images of a data set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from landslip.datasets.encoding import LabelEncoding, decide_encoding, value_of
from landslip.datasets.layout import Labelled, label_files, labelled_folders
from landslip.datasets.pairing import pair, stems
from landslip.errors import DatasetError, OptionError
from landslip.files import hash_of, parse_settings, read_toml, sha256
from landslip.imagery.bands import BandSpec, own_names
from landslip.imagery.box import Box
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.source import Source, rasters_in, visible
from landslip.imagery.values import find_alpha
from landslip.imagery.vector_paths import file_of, is_vector, layer_of
from landslip.options import LabelOptions, ReadOptions


class DatasetSettings(ReadOptions, LabelOptions):
    """What `dataset.toml` may say: how to read the images, and what the masks' values mean."""

    def encoding(self, labels: list[Path]) -> LabelEncoding:
        stated = [self.landslide_value, self.ignore_value]
        rasters = [path for path in labels if not is_vector(path)]
        encoding = decide_encoding(rasters, *(None if v is None else value_of(v) for v in stated))
        if polygons := list(filter(is_vector, labels)):
            from landslip.datasets.classes import require_landslides

            require_landslides(polygons, self.where)
            return replace(encoding, where=self.where)
        return encoding

    def require_rows(self, encodings: Iterable[LabelEncoding | None], labels: Path) -> None:
        """Refuse a `where` that found no polygons to apply to."""
        if self.where is not None and not any(own and own.where for own in encodings):
            raise OptionError(
                f"--where chooses rows of polygons, and {labels} has none. "
                "For a mask, give --landslide-value."
            )

    def everywhere(self) -> Self:
        """For other ground, to which the area of interest does not apply."""
        return self.model_copy(update={"aoi": (), "exclude": ()})

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))


@dataclass(frozen=True)
class Example:
    """An image and its labels. `group` is its subfolder in the data set, or '' if there is none."""

    image: Path
    labels: Path | None
    """None for an image that is known to show no landslide."""
    group: str
    read_options: ReadOptions
    encoding: LabelEncoding
    within: tuple[Box, ...] = ()
    """The only parts of the image that count, where a split has cut it up."""
    product: Source | None = None
    """All the scene's files, where `image` may only stand for them."""

    @property
    def source(self) -> Source:
        return self.product or Source.of(self.image)

    def open(self, band_spec: BandSpec) -> Scene:
        return open_scene(self.source, band_spec, self.read_options, self.within)

    def own_bands(self) -> tuple[str, ...]:
        """Names for all of the image's bands, or for those that its reading picks."""
        with self.source.open() as dataset:
            return own_names(dataset, self.image, self.read_options.bands, find_alpha(dataset))


def find_examples(
    dataset: Path, labels: Path | None = None, stated: DatasetSettings | None = None
) -> list[Example]:
    """The examples in a folder, or the one that a scene makes with `labels`.

    What is `stated` overrules each `dataset.toml`.
    """
    stated = stated or DatasetSettings()
    if not dataset.exists():
        raise DatasetError(f"{dataset} does not exist. Check the name and the folder.")
    if dataset.is_file():
        if labels is None:
            raise DatasetError(f"{dataset} is one scene. Give its landslides with --labels.")
        encoding = stated.encoding([labels])
        stated.require_rows([encoding], labels)
        return [Example(dataset, labels, "", stated.read_options(), encoding)]
    if labels is not None:
        raise DatasetError(f"--labels goes with one scene here, but {dataset} is a folder.")

    examples = [e for found in labelled_folders(dataset) for e in _examples(found, dataset, stated)]
    if not examples:
        raise DatasetError(
            f"{dataset} holds no labelled images. A data set is a folder with images/ and masks/, "
            "or a folder of such folders."
        )
    stated.require_rows((example.encoding for example in examples), dataset)
    return examples


def find_validation(dataset: Path, stated: DatasetSettings) -> list[Example]:
    """The examples of `--val`, which may have masks where the training data has polygons."""
    found = labelled_folders(dataset) if stated.where and dataset.is_dir() else ()
    if not any(is_vector(file) for own in found if own.masks for file in label_files(own.masks)):
        stated = stated.model_copy(update={"where": None})
    return find_examples(dataset, None, stated.everywhere())


def _examples(found: Labelled, root: Path, stated: DatasetSettings) -> list[Example]:
    settings, images = settings_in(found.images, root, stated), rasters_in(found.images)
    group, read_options = "/".join(found.group), settings.read_options()
    if found.masks is None:
        return [Example(image, None, group, read_options, LabelEncoding()) for image in images]
    pairs = pair(stems(images), stems(label_files(found.masks)))
    encoding = settings.encoding([mask for _, mask in pairs])
    return [Example(image, mask, group, read_options, encoding) for image, mask in pairs]


def digest(examples: Sequence[Example]) -> str:
    """Changes with the files' contents and with how they are read, but not with where they are."""

    def content(path: Path | None) -> str | None:
        if path is None or not (file := file_of(path)).exists():
            return None
        if layer := layer_of(path):
            return hash_of(content(file), layer)
        if file.is_dir():  # a File Geodatabase, in which a GIS that has it open leaves locks
            return hash_of([content(part) for part in visible(file) if part.suffix != ".lock"])
        return _content(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)

    def rows(labels: Path | None, where: str | None) -> list[str | None]:
        """A Shapefile keeps the attributes that decide them in a file of their own."""
        if labels is None or where is None:
            return []
        return [where, *(content(file_of(labels).with_suffix(end)) for end in (".dbf", ".DBF"))]

    facts = [
        (
            e.group,
            (
                e.encoding.above,
                e.encoding.exactly,
                e.encoding.ignore,
                *rows(e.labels, e.encoding.where),
            ),
            repr(e.read_options.model_dump(exclude={"aoi", "exclude"})),
            [
                content(path)
                for path in (
                    *e.source.files,
                    e.labels,
                    *(e.read_options.aoi or [None]),
                    *(e.read_options.exclude or [None]),
                )
            ],
        )
        for e in examples
    ]
    return hash_of(facts)


@cache
def _content(path: Path, size: int, modified: int) -> str:
    return sha256(path)


def settings_in(folder: Path, root: Path, stated: DatasetSettings) -> DatasetSettings:
    """What the `dataset.toml` files from `root` down to a folder say, overruled by `stated`."""
    settings = DatasetSettings()
    inner = folder.relative_to(root)
    for place in (root / part for part in (*reversed(inner.parents), inner)):
        for file in (path for path in visible(place) if path.name.lower() == "dataset.toml"):
            values = read_toml(file)
            settings = parse_settings(DatasetSettings, settings.model_dump() | values, file)
            beside = {
                key: tuple(place / path for path in getattr(settings, key))
                for key in values.keys() & {"aoi", "exclude"}
            }
            settings = settings.model_copy(update=beside)
    return settings.model_copy(update=stated.model_dump(exclude_defaults=True))
