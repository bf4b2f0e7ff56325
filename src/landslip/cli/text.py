"""Results as text for a person."""

from collections.abc import Iterator, Mapping
from typing import Any

from landslip.cli.impact_text import impact_text

Result = Mapping[str, Any]


def summary(scene: Result) -> str:
    found = f"{scene['count']:,} landslide{'s' * (scene['count'] != 1)}"
    if scene["area_m2"] is not None:
        found += f", {scene['area_m2']:,.0f} m² of {scene['mapped_area_m2'] / 1e6:,.3f} km² mapped"
    if share := scene.get("coverage", {}).get("cloud"):
        amount = f"{share:.1%}" if share >= 0.001 else "less than 0.1%"
        found += f"; {amount} of the area lay under cloud"
    if (unimaged := scene.get("coverage", {}).get("no data", 0)) >= 0.001:
        found += f"; {unimaged:.1%} of the area was not imaged"
    if "new_count" in scene:
        found += f"; {scene['new_count']:,} new and {scene['old_count']:,} old"
    if scene.get("unknown_count"):
        found += f", and {scene['unknown_count']:,} with no earlier image to tell by"
    if scene.get("flat_count"):
        found += f"; {scene['flat_count']:,} more dropped as too flat"
    took = "already finished" if scene["skipped"] else f"{scene['seconds']:.1f} s"
    return f"{scene['name']}: {found} ({took}). Results are in {scene['folder']}"


def updated(result: Result) -> str:
    lines = [summary(result)]
    if done := result.get("done"):
        lines.append(f"This update: {_tally(done)}.")
    if "statuses" in result:
        area = result["checked_area_m2"]
        checked = f"; {area / 1e6:,.3f} km² checked" if area else ""
        tally = result["statuses"] | {"rejected": result.get("rejected_count", 0)}
        lines.append(f"In all: {_tally(tally) or 'none'}{checked}.")
    if (learnt := result.get("learnt")) and learnt["iou_after"] is not None:
        before, after = learnt["iou_before"], learnt["iou_after"]
        lines.append(
            f"On checked ground held out, learning took the IoU from {before:.2f} to {after:.2f}."
        )
    if learnt and learnt["helped"]:
        lines.append(f"The model that it learnt is {result['model']['file']}")
    if "changes" in result:
        lines.append(f"In the latest imagery: {_tally(result['changes']) or 'none'}.")
    if estimate := result.get("estimate"):
        areas = [estimate[key] for key in ("area_m2", "low_m2", "high_m2")]
        area, low, high = (
            [f"{own:.2%}" for own in estimate["share"]]
            if None in areas
            else [f"{own:,.0f} m²" for own in areas]
        )
        lines.append(
            f"From {estimate['points']:,} points, the true area is {area} (95 %: {low} to {high}). "
            f"Precision {_figure(estimate['precision'])}, recall {_figure(estimate['recall'])}."
        )
    elif "sample" in result:
        lines.append(f"No estimate. {result['sample']['withheld']}")
    return "\n".join(lines)


def impact(result: Any) -> str:
    return f"{impact_text(result)}\n\nThe files are in {result['folder']}"


def sampled(result: Result) -> str:
    return (
        f"{result['sample']['points']:,} points are in the layer sample of {result['folder']}. "
        "Judge them with landslip review. Or in a GIS set their reference to 1 or 0, in the order "
        "of their ids, and run landslip update."
    )


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def detections(result: Result) -> str:
    lines = [summary(scene) for scene in result["scenes"]]
    if len(lines) > 1 and result["count"] is not None:
        lines.append(f"In all: {result['count']:,} landslides in {len(lines):,} scenes.")
    return "\n".join(lines)


def scores(result: Result) -> str:
    parts = [_scores(result)]
    if "trained_on" in result:
        parts = [
            f"On ground that the model was not trained on:\n{parts[0]}",
            f"On ground that the model was trained on:\n{_scores(result['trained_on'])}",
        ]
        if not any(result["pixels"].values()):
            del parts[0]
    report = f"\nThe report is {result['report']}" if "report" in result else ""
    return "\n\n".join(parts) + report


def _scores(result: Result) -> str:
    rows = {
        "Landslide": result["landslide"],
        "Background": result["background"],
        "Mean of both": result["mean"],
        "Landslide, per image": result["per_image"],
        **{f"Landslide in {name}": group["landslide"] for name, group in result["groups"].items()},
    }
    width = max(map(len, rows))
    lines = [f"{'':{width}}{'IoU':>11}{'Precision':>11}{'Recall':>11}{'F1':>11}"]
    for name, row in rows.items():
        lines.append(f"{name:{width}}" + "".join(f"{_figure(v):>11}" for v in row.values()))
    objects, unmatched = result["objects"], result["unmatched"]
    lines += [
        "",
        f"Accuracy {_figure(result['accuracy'])}, kappa {_figure(result['kappa'])}, "
        f"over {sum(result['pixels'].values()):,} pixels of {result['images']:,} "
        f"image{'s' * (result['images'] != 1)}.",
        f"Landslides: {objects['found']:,} found, {objects['missed']:,} missed, "
        f"{objects['false']:,} false; {objects['split']:,} split, {objects['merged']:,} merged.",
        f"  Of the false, {unmatched['false_alarms']:,} are false alarms, and "
        f"{unmatched['on_landslides']:,} lie mostly on real landslides but match none.",
        f"  Of the missed, {unmatched['mostly_mapped']:,} are mostly mapped but match none.",
        *(
            f"  {size['label']}: {size['found']:,} of {size['landslides']:,} found"
            for size in result["sizes"]
        ),
    ]
    if result["area"]["error"] is not None:
        lines.append(f"The total area is off by {100 * result['area']['error']:+.1f} %.")
    if curve := result["curve"]:
        lines.append(
            f"Average precision {_figure(curve['average_precision'])}. The best threshold here is "
            f"{curve['best_threshold']}, for an IoU of {_figure(curve['best_iou'])}."
        )
        if scored := curve["scored_threshold"]:
            lines[-1] += f" It was scored at {scored}, for {_figure(curve['scored_iou'])}."
        # The best on ground that was trained on is no advice, and those scores have no match_iou.
        if "match_iou" in result and scored != curve["best_threshold"]:
            lines.append(
                f"To apply the best: landslip update RESULT --threshold {curve['best_threshold']}"
            )
    if result["unscored_pixels"]:
        lines.append(f"{result['unscored_pixels']:,} pixels had no data or were left out.")
    return "\n".join(lines)


def trained(result: Result) -> str:
    return (
        f"Validation IoU {result['validation_iou']:.3f} at threshold {result['threshold']}, "
        f"from step {result['best_step']:,} of {result['steps']:,}. "
        f"The model is {result['model']}, and the report {result['report']}"
    )


def exported(result: Result) -> str:
    return (
        f"{result['file']} takes {_plain(result['input'])}. In ONNX Runtime its probability is "
        f"within {result['difference']:.1g} of detect's."
    )


def compared(result: Result) -> str:
    rows = result["rows"]
    names = [f"{row['run']}, {row['region']}, seed {row['seed']}" for row in rows]
    width = max(map(len, names))
    lines = [f"{'':{width}}{'IoU':>8}{'Dice':>8}{'mIoU':>8}"]
    for name, row in zip(names, rows, strict=True):
        figures = (row[key] for key in ("landslide_iou", "landslide_f1", "mean_iou"))
        lines.append(f"{name:{width}}" + "".join(f"{_figure(value):>8}" for value in figures))
    return "\n".join([*lines, "", *map(str, result["files"])])


def facts(result: Result) -> str:
    return "\n".join(_outline(result, ""))


def _outline(table: Result, indent: str) -> Iterator[str]:
    width = max(map(len, table), default=0)
    for key, value in table.items():
        tables = value if isinstance(value, list) else [value]
        if key == "pairs":
            yield from (f"{indent}{first} and {second}" for first, second in value[:5])
        elif value and all(isinstance(inner, dict) for inner in tables):
            for inner in tables:
                yield f"{indent}{key}"
                yield from _outline(inner, indent + "  ")
        else:
            yield f"{indent}{key:{width}}  {_plain(value)}"


def _plain(value: object) -> str:
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(_plain, value)) or "none"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "–" if value is None else str(value)


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"
