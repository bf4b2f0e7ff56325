"""Several scenes under one file of labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

from landslip.datasets.folders import DatasetSettings, Example
from landslip.datasets.labels import ElsewhereError, open_labels
from landslip.errors import DatasetError
from landslip.imagery.extent import Extent, OutsideError
from landslip.imagery.products import find_sources
from landslip.imagery.raster import grid_of
from landslip.imagery.vector_paths import is_vector

log = logging.getLogger(__name__)


def scene_examples(paths: Sequence[Path], labels: Path, stated: DatasetSettings) -> list[Example]:
    """One for each scene that shows checked ground.

    Under polygons, checked ground with none on it is stable. A mask says nothing beyond its edge.
    """
    encoding = stated.encoding([labels])
    stated.require_rows([encoding], labels)
    aids = {path.resolve() for path in (labels, *stated.aoi, *stated.exclude)}
    sources = [s for s in find_sources(paths, None, stated.aoi) if s.path.resolve() not in aids]
    examples: list[Example] = []
    faults: list[DatasetError] = []
    for source in sources:
        with source.open() as dataset:
            grid = grid_of(dataset, stated.pixel_size)
        own: Path | None = labels
        try:
            Extent(grid, stated.aoi, (), source.path)
            open_labels(labels, grid, encoding).close()
        except (OutsideError, ElsewhereError) as fault:
            faults.append(fault)
            if isinstance(fault, OutsideError) or not is_vector(labels):
                log.info("%s shows no labelled ground, and is not trained on.", source.name)
                continue
            own = None
        examples.append(Example(source.path, own, "", stated.read_options(), encoding, (), source))
    if not any(example.labels for example in examples):
        raise faults[0] if faults else DatasetError(f"{paths[0]} holds no scene.")
    return examples
