"""Which of a file's bands are the ones that a model asks for."""

import re
from collections.abc import Sequence
from pathlib import Path

from landslip.errors import SceneError
from landslip.imagery.raster import Dataset

RGB = ("red", "green", "blue")

_SYNONYMS = {
    "r": "red",
    "g": "green",
    "b": "blue",
    "n": "nir",
    "near infrared": "nir",
    "nearinfrared": "nir",
}
_COLOURS = ("red", "green", "blue", "nir")
_SENTINEL2 = {"b02": "blue", "b03": "green", "b04": "red", "b08": "nir"}


def band_name(description: str) -> str:
    """The colour that a description such as 'Band 4 - Red (665 nm)' means, else the text."""
    words = re.findall(r"[a-z]+\d*[a-z]?", description.lower().replace("-", " "))
    text = " ".join(words)
    if text in _SYNONYMS:
        return _SYNONYMS[text]
    if "near infrared" in text:
        return "nir"
    if not {"edge", "coastal", "deep"} & set(words):
        # Only the zero-padded B02 is Sentinel-2's alone: B2 is another colour on Landsat 7.
        colours = {_SENTINEL2.get(word, word) for word in words} & set(_COLOURS)
        if len(colours) == 1:
            return colours.pop()
    return description.strip().lower()


def choose_bands(
    dataset: Dataset,
    path: Path,
    wanted: Sequence[str],
    given: Sequence[int] | None,
    alpha: int | None,
) -> tuple[int, ...]:
    """The numbers, from 1, of the `wanted` bands: as given, described, tagged, or in order."""
    needs = f"the model needs {len(wanted)} ({', '.join(wanted)})"
    if given is not None:
        if len(given) != len(wanted):
            raise SceneError(f"{path}: --bands lists {len(given)} bands, but {needs}.")
        if not all(1 <= band <= dataset.count for band in given):
            raise SceneError(
                f"{path} has bands 1 to {dataset.count}, "
                f"but --bands asks for {','.join(map(str, given))}."
            )
        return tuple(given)

    described = [band_name(text or "") for text in dataset.descriptions]
    if all(described.count(name) == 1 for name in wanted):
        return tuple(described.index(name) + 1 for name in wanted)

    numbers = tuple(band for band in dataset.indexes if band != alpha)
    tagged = [colour.name for colour in dataset.colorinterp]
    if all(tagged.count(name) == 1 for name in wanted):
        numbers = tuple(tagged.index(name) + 1 for name in wanted)
    if len(numbers) == len(wanted) and not any(
        described[band - 1] in _COLOURS and name in _COLOURS and described[band - 1] != name
        for band, name in zip(numbers, wanted, strict=True)
    ):
        return numbers

    has = ", ".join(f"{band}: {described[band - 1] or 'unnamed'}" for band in dataset.indexes[:16])
    if len(numbers) < len(wanted):
        raise SceneError(
            f"{path} has too few bands ({has}): {needs}. "
            "Give a colour image, or name bands to stand in for them with --bands."
        )
    raise SceneError(
        f"{path} does not say which of its bands ({has}) are {', '.join(wanted)}. "
        "Give their numbers in that order, such as --bands 3,2,1."
    )
