"""Which folders of a data set hold its images, and which their masks."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from landslip.errors import DatasetError
from landslip.imagery.source import rasters_in, visible
from landslip.imagery.vector_paths import is_folder, is_vector

IMAGES = ("images", "image", "img")
MASKS = ("masks", "mask", "labels", "label", "gt")
"""In order of preference: CAS has `mask` for the classes, and `label` for pictures of them."""

VAGUE_IMAGES, VAGUE_MASKS = ("imgs", "data"), ("annotations",)
"""These can mean much else, so they count only in a pair."""

Part = Literal["train", "val", "test"]

_PART = re.compile(
    r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)[-_ ]?(?:data|set|\d{4})?"
)
_PLACE = re.compile(r"val[-_ ](?:d|d[eiu]|de[ils]|dell[aeo]?)(?![a-z])|test site")
"""Val di Fassa, Val d'Aran and a test site are places."""

_NO_LANDSLIDE = re.compile(r"(?:non?|without)[-_ ]?(?:land)?slides?")

log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    """`group` is its path in the data set, without the words for images and masks."""

    group: tuple[str, ...]
    images: Path
    masks: Path | None
    """None where the folder's name says that it has no landslide, as in Bijie."""


def part_of(group: str) -> Part | None:
    """The side of a split that a group's folders name: by a whole name, or else by a word."""
    if part := named_part(group):
        return part
    for name in reversed(group.split("/")):
        apart = _PLACE.sub(" ", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).casefold())
        parts = set(map(named_part, re.findall(r"[^\W\d_]+", apart))) - {None}
        if parts:  # train_val is trained on, and val_test is not
            return "train" if "train" in parts else "test" if "test" in parts else "val"
    return None


def named_part(group: str) -> Part | None:
    """The side of a split that is the whole name of one of a group's folders."""
    for name in reversed(group.casefold().split("/")):
        if found := _PART.fullmatch(name):
            return "train" if found[1] else "val" if found[2] else "test"
    return None


def label_files(folder: Path) -> list[Path]:
    """A folder's masks, or if it has none, its files of polygons."""
    return rasters_in(folder) or [path for path in visible(folder) if is_vector(path)]


def labelled_folders(
    folder: Path, strict: bool = True, group: tuple[str, ...] = ()
) -> Iterator[Labelled]:
    """Every folder of images at or below this one, with its masks.

    Masks without images are an error only if `strict`.
    """
    inner = _folders(folder)
    named: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in inner:
        words = re.split(r"[-_ ]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", path.name).casefold())
        for role in {words[0], words[-1]} & {*IMAGES, *MASKS, *VAGUE_IMAGES, *VAGUE_MASKS}:
            named["_".join(word for word in words if word != role)][role] = path
    pairs = {prefix: pair for prefix, roles in named.items() if (pair := _pair(roles))}

    plain = named.get("", {})
    images = [plain[role] for role in IMAGES if role in plain]
    if len(images) > 1 or (strict and plain.keys() & MASKS and "" not in pairs):
        found = ", ".join(path.name for path in plain.values())
        raise DatasetError(
            f"{folder} needs one folder of images and one of masks. It has: {found}."
        )
    if images and "" not in pairs:
        yield from _unlabelled(group, images[0])
        return

    for prefix, pair in pairs.items():  # with a prefix, as in GDCLD's train_data and train_label
        yield from _mirrored((*group, prefix) if prefix else group, *pair)
    for prefix in (prefix for prefix in named if pairs and "" not in pairs and prefix not in pairs):
        yield from _lone((*group, prefix), named[prefix])
    used = {path for prefix in pairs for path in named[prefix].values()}
    for path in (path for path in inner if path not in used):
        if (
            "" not in pairs
            or named_part(path.name)
            or _NO_LANDSLIDE.fullmatch(path.name.casefold())
        ):
            yield from labelled_folders(path, strict, (*group, path.name))
        elif _has_masks(path):  # beside a whole data set, it is as likely a backup
            log.warning("%s is left out, since it lies beside %s.", path, pairs[""][0])


def _pair(roles: dict[str, Path]) -> tuple[Path, Path] | None:
    images, masks = _first(roles, IMAGES + VAGUE_IMAGES), _first(roles, MASKS + VAGUE_MASKS)
    if images and masks and not (_has_masks(images) or _has_masks(masks)):
        return images, masks
    return None


def _lone(group: tuple[str, ...], roles: dict[str, Path]) -> Iterator[Labelled]:
    """A folder of images or masks with no partner, where others beside it have one."""
    images = _first(roles, IMAGES + (VAGUE_IMAGES if part_of(group[-1]) else ()))
    if images and rasters_in(images):
        yield from _unlabelled(group, images)
    elif (masks := _first(roles, MASKS)) and rasters_in(masks):
        raise DatasetError(f"{masks} has no folder of images to go with it.")


def _mirrored(group: tuple[str, ...], images: Path, masks: Path | None) -> Iterator[Labelled]:
    """Two trees of folders with the same names, such as images/train and masks/train."""
    if masks is None:
        yield from _unlabelled(group, images)
        return
    own = bool(rasters_in(images))
    inner = {path.name.casefold(): path for path in _folders(masks)}
    branches = [(path, inner.pop(path.name.casefold(), None)) for path in _folders(images)]
    if own or not branches:
        yield Labelled(group, images, masks)
    elif inner:
        raise DatasetError(f"{next(iter(inner.values()))} has no folder of that name in {images}.")
    for branch, partner in branches:
        if partner or not own:
            yield from _mirrored((*group, branch.name), branch, partner)
        elif rasters_in(branch):  # beside images, it is as likely previews
            log.warning("%s has no masks, so it is left out.", branch)


def _unlabelled(group: tuple[str, ...], images: Path) -> Iterator[Labelled]:
    if group and _NO_LANDSLIDE.fullmatch(group[-1].casefold()):
        yield Labelled(group, images, None)
    elif part_of("/".join(group)) in ("val", "test"):  # a contest keeps these masks to itself
        log.warning("%s has no masks, so it is left out.", images)
    else:
        raise DatasetError(
            f"{images} has no folder of masks to go with it. Name that {', '.join(MASKS)}; or, if "
            "these images show no landslide, put them in non-landslide/images."
        )


def _has_masks(folder: Path) -> bool:
    """Whether a folder is a data set of its own, whatever its name suggests."""
    return any(path.name.casefold() in MASKS for path in _folders(folder))


def _first(roles: dict[str, Path], names: tuple[str, ...]) -> Path | None:
    return next((roles[name] for name in names if name in roles), None)


def _folders(folder: Path) -> list[Path]:
    return list(filter(is_folder, visible(folder)))
