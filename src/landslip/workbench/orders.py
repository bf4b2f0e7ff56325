"""The long work that a person can order: learning, fine-tuning, drawing a sample, finishing."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

import numpy as np
import shapely

from landslip.errors import ModelError, OptionError, require_training_extra
from landslip.imagery.box import Box
from landslip.inventory.contents import FILES, LEARNT
from landslip.inventory.geopackage import opened
from landslip.inventory.landslides import Criteria
from landslip.inventory.layers import UNCHECKED
from landslip.inventory.outlines import trace
from landslip.inventory.rasterized import ground_of
from landslip.inventory.rasters import MaskFile
from landslip.inventory.runs import Runs, pitch_of
from landslip.model.file import load_model
from landslip.options import Hardware, SampleOptions
from landslip.progress import Progress
from landslip.revision.learning import adopt, fit, preview
from landslip.revision.operations import sample_result, update_result
from landslip.revision.update import updating
from landslip.workbench.bench import Bench
from landslip.workbench.jobs import Job
from landslip.workbench.messages import Order, View
from landslip.workbench.views import as_lists

PREVIEW_SIDE = 1536
"""Of the middle of a wide view, which is all that is redrawn first."""

MINUTES = 2


def work_for(order: Order, bench: Bench) -> Callable[[Job], None]:
    """What can be refused at once is."""
    if order.job == "finish":
        return partial(_finish, bench)
    if order.job == "sample":
        return partial(_sample, bench, SampleOptions.of({"n": order.points}).n)
    if isinstance(bench.result.probability, MaskFile):
        raise OptionError(f"A new draft needs {FILES['probability']}, which is gone. Put it back.")
    if order.job == "tune":
        require_training_extra("Fine-tuning")
        return partial(_tune, bench)
    return partial(_learn, bench, order.view)


def _finish(bench: Bench, job: Job) -> None:
    if bench.has_edits() or not (bench.folder / FILES["report"]).exists():
        bench.take_in(job.progress)
    summary: Any = bench.result.summary
    job.outcome = {key: summary.get(key) for key in ("count", "area_m2", "landslide_pixels")}


def _sample(bench: Bench, points: int, job: Job) -> None:
    """One that is judged is replaced only once newer imagery has made it worthless."""
    earlier = bench.result.summary.get("sample")
    keywords = {"n": points, "workers": bench.workers, "overwrite": earlier and earlier["stale"]}
    bench.update(partial(sample_result, bench.folder, keywords), job.progress)


def _learn(bench: Bench, view: View | None, job: Job) -> None:
    hardware = Hardware(workers=bench.workers)
    with TemporaryDirectory() as scratch:
        copy, path = Path(scratch, FILES["polygons"]), Path(scratch, LEARNT)
        with bench.file() as live:
            live.copy_to(copy)
        with opened(copy, bench.result.grid) as file:
            learnt = fit(bench.result, file, path, bench.workers, job.progress)
        job.outcome = dict(learnt)
        if not learnt["helped"]:
            return
        if view:
            job.progress("Redrawing the view", 0, 0)
            job.preview = _redrawn(bench, view, path, learnt["threshold"])

        def redraft(progress: Progress) -> None:
            progress("Redrawing the rest", 0, 0)
            with updating(bench.folder, bench.workers, progress) as update:
                update.take_in()
                adopt(update, learnt, path, hardware)
                update.commit()

        bench.update(redraft, job.progress)


def _redrawn(bench: Bench, view: View, model: Path, threshold: float) -> list[Any]:
    """The outlines that a model gives the view's unchecked ground."""
    result, outlines, grid = bench.result, bench.outlines, bench.result.grid
    if (box := view.box.overlap(grid.box)).empty:
        return []
    middle = Box.of((0, 0), (box.top + box.bottom) // 2, (box.left + box.right) // 2)
    box, pitch = box.overlap(middle.grown(PREVIEW_SIDE // 2)), pitch_of(grid.shape[1])
    percent = preview(result, load_model(model), box, bench.workers)
    criteria = Criteria(threshold=threshold, min_area=result.summary["min_area_m2"])
    marked = Runs.of(criteria.marking(percent).marked, box, pitch)
    near = outlines.near(box)
    decided = np.concatenate([near["shape"][near["status"] != UNCHECKED], outlines.checked])
    shapes = trace((marked - ground_of(decided, grid)).labelled(pitch), pitch).polygons
    areas = shapely.area(shapes) * np.prod(grid.pixel_size or np.nan)
    return as_lists(shapes[~(areas < criteria.min_area)])


def _tune(bench: Bench, job: Job) -> None:
    """In a process of its own, so that PyTorch's memory is given back."""
    if bench.has_edits():
        bench.take_in(job.progress)
    folder = bench.folder.resolve()
    runs = (folder.with_name(f"{folder.name}-run-{number}") for number in count(1))
    run = next(path for path in runs if not path.exists())
    command = ["train", str(folder), "-o", str(run), "--minutes", str(MINUTES), "--json"]
    trained = _landslip(command, job)
    job.outcome = {"model": trained["model"], "validation_iou": trained["validation_iou"]}
    keywords = {"scenes": (), "model": trained["model"], "workers": bench.workers}
    bench.update(partial(update_result, bench.folder, keywords), job.progress)


def _landslip(arguments: list[str], job: Job) -> dict[str, Any]:
    command, began = [sys.executable, "-m", "landslip", *arguments], monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                job.progress("Training", min(0.99, (monotonic() - began) / (60 * MINUTES + 20)), 1)
                sleep(0.2)
            printed = process.communicate()[0].strip()
        finally:
            process.kill()
    answer = json.loads(printed.splitlines()[-1]) if printed.endswith(b"}") else {}
    if process.returncode or not answer:
        raise ModelError(answer.get("error") or "Training broke off. The terminal says why.")
    return answer
