"""The files of a finished experiment, named after it so that several can share a folder."""

from collections.abc import Sequence
from pathlib import Path

from landslip.experiments.plan import Plan
from landslip.experiments.regions import Split
from landslip.experiments.table import rows_of, write_csv, write_markdown
from landslip.experiments.trials import Outcome
from landslip.report.figures import draw_confusion, draw_heat_maps, draw_predictions

ENDINGS = (".md", ".csv", "-confusion.png", "-predictions.png", "-heat-maps.png")


def write_outputs(
    folder: Path, plan: Plan, split: Split, outcomes: Sequence[Outcome]
) -> list[Path]:
    """The table holds every seed. The figures show the first."""
    files = [folder / f"{plan.name}{ending}" for ending in ENDINGS]
    markdown, csv, confusion, predictions, heat_maps = files
    rows = rows_of(outcomes)
    write_markdown(markdown, plan.experiment.title or plan.name, rows)
    write_csv(csv, rows)

    first = {o.trial.run.name: o for o in reversed(outcomes)}
    runs = {run.name: first[run.name] for run in plan.experiment.runs}
    matrices = {
        f"{name}, {region}": outcome.scores[region]["pixels"]
        for region in split.scored
        for name, outcome in runs.items()
    }
    images = [f"{region}: {example.image.stem}" for example, region in split.shown.items()]
    previews = {name: outcome.previews for name, outcome in runs.items()}
    percents = {name: round(100 * outcome.model.card.threshold) for name, outcome in runs.items()}
    draw_confusion(confusion, matrices, columns=len(runs))
    draw_predictions(predictions, images, previews, percents)
    draw_heat_maps(heat_maps, images, previews)
    return files
