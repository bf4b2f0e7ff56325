"""Opening the imagery of a stored result again, if it is still there and unchanged."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from landslip.errors import SceneError
from landslip.files import hash_of
from landslip.imagery.archives import on_disk
from landslip.imagery.bands import RGB, BandSpec
from landslip.imagery.scaling import Scaling
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec, declared_spec
from landslip.imagery.stated import Item
from landslip.inventory.summary import Reopening, SceneFacts
from landslip.options import ReadOptions

NEAR = 3
"""Folders above a result in which its imagery is sought, if the two were moved together."""


@cache
def _sources() -> TypeAdapter[Source]:
    return TypeAdapter(Source)


def reopening_of(spec: SceneSpec) -> Reopening:
    source = replace(spec.source, files=tuple(file.absolute() for file in spec.source.files))
    return {
        "source": _sources().dump_python(source, mode="json"),
        "fingerprint": spec.source.fingerprint(),
        "options": spec.options.model_dump(mode="json", exclude={"aoi", "exclude"}),
    }


def find_source(facts: SceneFacts, result: Path) -> Source | None:
    if "reopening" not in facts:
        return None
    source = _sources().validate_python(facts["reopening"]["source"])
    stamps = facts["reopening"]["fingerprint"]
    for place in (source, *moved(source, result)):
        try:
            now = place.fingerprint()
        except (SceneError, OSError):
            continue
        # A copy has another time.
        then = [stamps, now] if place is source else [[s[1] for s in own] for own in (stamps, now)]
        if hash_of(then[0]) == hash_of(then[1]):
            return place
    return None


def as_shown(facts: SceneFacts, source: Source) -> Scene:
    """In the colours that it was mapped in. No pixel is read to open it."""
    bands, stretch = tuple(facts["bands"]), facts["scaling"]
    names = facts.get("band_names", RGB if len(bands) == len(RGB) else map(str, bands))
    options = ReadOptions.of(facts["reopening"]["options"] | {"bands": bands})
    with source.open() as dataset:
        spec = declared_spec(dataset, source, BandSpec(tuple(names)), options)
    scaling = Scaling(tuple(stretch["black"]), tuple(stretch["white"]), stretch["basis"])
    return Scene(replace(spec, scaling=scaling))


def as_mapped(
    facts: SceneFacts, source: Source, band_spec: BandSpec, options: ReadOptions | None = None
) -> Scene:
    """For a model, with the options that it was first read with. `options` adds where to look."""
    stated = facts["reopening"]["options"] | (
        options.model_dump(exclude_defaults=True) if options else {}
    )
    if tuple(facts.get("band_names", band_spec.names)) != band_spec.names:
        stated["bands"] = None
    return open_scene(source, band_spec, ReadOptions.of(stated))


def moved(source: Source, result: Path) -> Iterator[Source]:
    """Files of the same names, in or a little above a result's folder."""
    home = on_disk(source.path).parent
    for above in (result.resolve(), *result.resolve().parents[:NEAR]):
        for root in (home, *home.parents[: 2 * NEAR]):
            if above != root and all(file.is_relative_to(root) for file in source.files):
                files = tuple(above / file.relative_to(root) for file in source.files)
                if on_disk(files[0]).exists():
                    yield replace(source, files=files, item=_with_mask_in(source, root, above))


def _with_mask_in(source: Source, root: Path, above: Path) -> Item | None:
    item = source.item
    if not (item and item.quality and item.quality.path.is_relative_to(root)):
        return item
    mask = replace(item.quality, path=above / item.quality.path.relative_to(root))
    return replace(item, quality=mask)
