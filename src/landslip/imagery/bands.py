"""Which of a file's bands are the ones that a model asks for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from landslip.errors import SceneError
from landslip.imagery.box import Box
from landslip.imagery.metadata import band_code
from landslip.imagery.raster import Dataset, open_raster
from landslip.imagery.sensors import Sentinel2, sensor_of
from landslip.imagery.urls import is_url
from landslip.imagery.values import find_alpha
from landslip.imagery.virtual import origins

RGB = ("red", "green", "blue")

Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class BandSpec:
    """What a model asks of a scene's bands."""

    names: tuple[str, ...]
    ranges: Ranges = field(default_factory=dict)
    """The stored values that mean black and white in bands that are not optical, such as slope.
    Those mean the same in every scene, so no scene may stretch them."""
    numbers: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The bands that were picked by number in training, for each `layout_of` a file."""

    @property
    def optical(self) -> list[int]:
        return [at for at, name in enumerate(self.names) if name not in self.ranges]


COLOUR = BandSpec(RGB)

_INITIALS = {"r": "red", "g": "green", "b": "blue", "n": "nir"}
_COLOURS = ("red", "green", "blue", "nir")
_ONLY_THEIRS = {"b8a", "b9", "b10", "b11", "b12"}
"""Bands that show the numbers to be Sentinel-2's, whose colours are Landsat 8's and 9's too."""

_NOT_A_COLOUR = re.compile(
    r"(?<![a-z])(b\d|swir|[tmv]ir|nd[vws]i|thermal|infra|edge|coastal|pan(?![a-z])|[vh]{2}\b|elev|slope)",
    re.I,
)

_OPTICAL = re.compile(r"b\d\d?a?|swir.*|nir.*|red.?edge.*|coastal.*|yellow|pan.*|gr[ae]y")


def is_optical(name: str) -> bool:
    """Whether a band is reflected light, whose gain differs from scene to scene with the rest."""
    return name in _COLOURS or bool(_OPTICAL.fullmatch(name))


def canonical(name: str) -> str:
    """A band's name as scenes are searched for it: 'NIR' and 'B08' are both 'nir'."""
    return band_names([name])[0]


def _words(description: str) -> list[str]:
    return re.findall(r"[a-z]+\d*[a-z]?", description.lower())


def band_names(descriptions: Sequence[str | None], numbers: Mapping[str, str] = {}) -> list[str]:
    """The colour that each description, such as 'Red (665 nm)' or 'B04', means; else its text.

    `numbers` are the sensor's, if it is known.
    """
    codes = [
        {re.sub("^b0", "b", word) for word in _words(text or "") if re.match(r"b\d", word)}
        for text in descriptions
    ]
    present = set().union(*codes)
    # Where there is a B1 it is blue, as on Landsat 7 and PlanetScope, or it only counts bands.
    padded = any("b04" in _words(text or "") for text in descriptions)
    numbered = padded or "b1" not in present or bool(present & _ONLY_THEIRS)
    numbers = numbers or (Sentinel2.codes if numbered else {})
    return [
        _colour(text or "")
        or next((numbers[code] for code in own if code in numbers), None)
        or (text or "").strip().lower()
        for text, own in zip(descriptions, codes, strict=True)
    ]


def _colour(description: str) -> str | None:
    words = _words(description)
    text = " ".join(words)
    if text in _INITIALS:
        return _INITIALS[text]
    if re.search("near ?infra", text):
        return "nir"
    colours = set(words) & set(_COLOURS)
    if len(colours) == 1 and not {"edge", "coastal", "deep", "infra", "i"} & set(words):
        return colours.pop()
    return None


def _name_other_bands(descriptions: Sequence[str], colours: Sequence[str]) -> bool:
    """Whether the bands whose colour is not described are described as something else."""
    unknown = [
        text for text, name in zip(descriptions, colours, strict=True) if name not in _COLOURS
    ]
    codes = [re.sub(r"\D", "", text) for text in unknown]
    # 3, 2, 1 is true colour wherever 1 is blue, and small letters only count the bands.
    if codes == ["3", "2", "1"] or unknown == ["b1", "b2", "b3"]:
        return False
    return any(_NOT_A_COLOUR.search(text) for text in unknown)


def described_as(dataset: Dataset, path: Path, probed: Box | None = None) -> list[str]:
    """Each band's name, as its description, its sensor or a VRT's sources give it; else ''."""
    sensor = sensor_of(path)
    texts = list(dataset.descriptions)
    if dataset.count == 1:
        texts = [texts[0] or band_code(path)]
    elif (
        sensor
        and set(band_names(texts)).isdisjoint(_COLOURS)
        and find_alpha(dataset, probed) is None
    ):
        texts = list(sensor.layouts.get(dataset.count, texts))
    if dataset.driver == "VRT" and path.suffix.lower() == ".vrt":
        sources = [origins(dataset, path, band) for band in dataset.indexes]
        texts = [text or _of_sources(own) for text, own in zip(texts, sources, strict=True)]
        sensor = sensor or next((sensor_of(own[0][0]) for own in sources if own), None)
    return band_names(texts, sensor.codes if sensor else {})


def _of_sources(sources: Sequence[tuple[Path, int]]) -> str:
    """The name of a VRT's band. Of a mosaic's many sources, the first speaks for all."""
    if not sources or not (is_url(sources[0][0]) or sources[0][0].exists()):
        return ""
    file, band = sources[0]
    with open_raster(file) as dataset:
        if dataset.count == 1 and band_code(file):
            return band_code(file) or ""
        return "".join(described_as(dataset, file)[band - 1 : band])


def _known_as(dataset: Dataset) -> list[str]:
    """Each band's description, or its colour tag, or else 'band 5'."""
    tags = [colour.name for colour in dataset.colorinterp]
    return [
        described or (tag if tag in RGB else f"band {number}")
        for number, described, tag in zip(
            dataset.indexes, band_names(dataset.descriptions), tags, strict=True
        )
    ]


def layout_of(dataset: Dataset) -> str:
    """All that a file says of its bands, by which its like can be known again."""
    return f"{', '.join(_known_as(dataset))}; {dataset.dtypes[0]}"


def own_names(
    dataset: Dataset, path: Path, numbers: Sequence[int] | None, alpha: int | None
) -> tuple[str, ...]:
    """Names for some of a file's bands, or for all, by which `choose_bands` finds them again."""
    known = _known_as(dataset)
    numbers = numbers or [band for band in dataset.indexes if band != alpha]
    choose_bands(dataset, path, [""] * len(numbers), numbers, alpha)
    names = tuple(known[band - 1] for band in numbers)
    if len(set(names)) < len(names):
        raise SceneError(
            f"{path} has several bands of one name ({', '.join(names)}). "
            """Name them in order, as in --set 'bands=["red","green","blue","nir"]'."""
        )
    return names


def choose_bands(
    dataset: Dataset,
    path: Path,
    wanted: Sequence[str],
    given: Sequence[int] | None,
    alpha: int | None,
    flag: str = "--bands",
    probed: Box | None = None,
) -> tuple[int, ...]:
    """The numbers, from 1, of the `wanted` bands: as given, described, tagged, or in order.

    `flag` is the option by which the user gives them, for the errors to name.
    """
    needs = f"the model needs {len(wanted)} ({', '.join(wanted)})"
    if given is not None:
        if len(given) != len(wanted):
            raise SceneError(f"{path}: {flag} lists {len(given)} bands, but {needs}.")
        if not all(1 <= band <= dataset.count for band in given):
            raise SceneError(
                f"{path} has bands 1 to {dataset.count}, "
                f"but {flag} asks for {','.join(map(str, given))}."
            )
        return tuple(given)

    described = described_as(dataset, path, probed)
    if all(described.count(name) == 1 for name in wanted):
        return tuple(described.index(name) + 1 for name in wanted)
    known = _known_as(dataset)
    if not set(wanted) <= set(_COLOURS) and all(known.count(name) == 1 for name in wanted):
        return tuple(known.index(name) + 1 for name in wanted)

    numbers = tuple(band for band in dataset.indexes if band != alpha)
    tagged = [colour.name for colour in dataset.colorinterp]
    if "alpha" in tagged and alpha is None:  # GDAL tags any four 8-bit bands as RGBA
        tagged = [""] * dataset.count
    if all(tagged.count(name) == 1 for name in wanted):
        numbers = tuple(tagged.index(name) + 1 for name in wanted)
    said = [own if own in _COLOURS else tag for own, tag in zip(described, tagged, strict=True)]
    texts = [dataset.descriptions[band - 1] or described[band - 1].upper() for band in numbers]
    in_doubt = set(wanted) <= set(_COLOURS) and _name_other_bands(
        texts, [described[band - 1] for band in numbers]
    )
    if (
        len(numbers) == len(wanted)
        and not in_doubt
        and all(
            (said[band - 1] == name or said[band - 1] not in _COLOURS or name not in _COLOURS)
            and described[band - 1] not in set(wanted) - {name}
            for band, name in zip(numbers, wanted, strict=True)
        )
    ):
        return numbers

    has = ", ".join(f"{band}: {described[band - 1] or 'unnamed'}" for band in dataset.indexes[:16])
    if len(numbers) < len(wanted):
        raise SceneError(
            f"{path} has too few bands ({has}): {needs}. "
            f"Give a colour image, or name bands to stand in for them with {flag}. "
            "A model for these very bands is trained with --set bands=all."
        )
    raise SceneError(
        f"{path} does not say which of its bands ({has}) are {', '.join(wanted)}. "
        f"Give their numbers in that order, such as {flag} 3,2,1."
    )
