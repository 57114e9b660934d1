"""What there is to say about a trained tagger, as data: `polytag info` and `Tagger.info`."""

from dataclasses import asdict
from typing import Any

from polytag.predictor import Predictor
from polytag.store import FORMAT_VERSION


def describe(predictor: Predictor) -> dict[str, Any]:
    record, decisions, labels = predictor.record, predictor.decisions, predictor.labels
    calibration, crf = decisions.calibration, decisions.crf
    in_use = decisions.own | decisions.goal.uses_thresholds
    return {
        "model": record.model,
        "optimize": str(decisions.goal),
        "settings": record.settings | record.chosen,
        "seed": record.seed,
        "rows": record.rows,
        "text_columns": list(record.text_columns),
        "label_columns": list(record.label_columns),
        "labels": dict(zip(labels, record.label_counts, strict=True)),
        "thresholds": {label: float(decisions.thresholds[at]) for at, label in enumerate(labels) if in_use[at]},
        "min_labels": decisions.constraints.fewest,
        "rules": record.rules.to_json(),
        "stacking": bool(calibration.context.any() or calibration.influence.any()),
        "tree_used": bool(crf.coupling.any()),
        "tree": [
            {"parent": labels[parent], "child": labels[child], "coupling": float(crf.coupling[child])}
            for parent, child in crf.tree.edges()
        ],
        "guarantees": [asdict(guarantee) | {"holds": guarantee.holds} for guarantee in decisions.guarantees],
        "estimate": record.estimate,
        "notes": list(record.notes),
        "polytag_version": record.version,
        "format_version": FORMAT_VERSION,
    }


def contradictions(predictor: Predictor) -> list[str]:
    """For rules among labels that the held-out rows' own labels break."""
    limits, truth = predictor.decisions.constraints, predictor.held_out.truth
    if not limits.ties_labels or predictor.record.estimate["source"] == "teacher":
        return []
    broken = int((limits.breaches(truth.present).any(1) & (truth.unknown.sizes() == 0)).sum())
    return [
        f"The labels of {broken:,} of {len(truth):,} held-out rows break a rule, so such rows can never be tagged "
        "as labelled. `polytag check DATA --rules FILE` shows which rules."
    ] * bool(broken)


def warnings_of(predictor: Predictor) -> list[str]:
    """For a zero-shot tagger, and for each precision or recall that the data cannot support."""
    if predictor.record.estimate["source"] == "none":
        return [
            "This tagger has seen no labelled text, so its scores are uncalibrated and its quality is unknown. "
            "`polytag tune MODEL DATA` calibrates it on a few labelled rows."
        ]
    return [
        f"The data cannot support {unmet.measure} {unmet.asked:g}{f' for {unmet.label!r}' if unmet.label else ''} "
        f"with 95% confidence. They support {int(unmet.supported * 1000) / 1000:g}, and the tagger is set for that. "
        f"Label more rows{', loosen the other rules' * predictor.decisions.constraints.ties_labels}, or ask for less."
        for unmet in predictor.decisions.guarantees
        if not unmet.holds
    ]
