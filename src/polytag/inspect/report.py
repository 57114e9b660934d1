"""The evaluation as one self-contained page."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from polytag import pages
from polytag.arrays import Floats, Mask, sigmoid
from polytag.data.phrases import listed
from polytag.describe import warnings_of
from polytag.errors import OutputError
from polytag.evaluate import ranking
from polytag.evaluate.evaluation import Evaluation
from polytag.evaluate.metrics import absent_labels
from polytag.files import atomic_output, check_output
from polytag.inspect import explain
from polytag.inspect.drawing import drawn_tree
from polytag.labels.matrix import LabelMatrix
from polytag.labels.sets import LabelSets

_LABELS = 2000
_CONFUSIONS = 12
_MISTAKES = 6  # of each kind
_EXCERPT = 500
_POINTS = 120
_FEW_ROWS = 200


def check_report(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"The report is a web page, so end its name with .html, not {path.name}.")
    check_output(path, inputs)


def write_report(path: Path, evaluation: Evaluation, results: dict[str, Any], title: str, jobs: int | None) -> None:
    predictor, cells, (sets, _, confidence) = evaluation.predictor, evaluation.cells, evaluation.prediction
    assert confidence is not None
    if "sampled_rows" in results:  # so that the page's figures agree with its plots
        results = results | evaluation.to_json()
    found = evaluation.truth.agreement(sets)
    missed, wrong = (part.where(~found.hits.holds(part.rows, part.labels)) for part in (found.true, found.predicted))
    chances, present = cells.chances[cells.known], cells.present[cells.known]
    sizes, *calibration = ranking.calibration_bins(chances, present)
    taken, precision = _running_share(chances, present)
    rows, right = _running_share(confidence, found.exact())
    labels = sorted(results["per_label"].items(), key=lambda pair: -pair[1]["support"])
    weak = [(row["f1"], name) for name, row in labels[:30] if row["support"] >= 10 and row["f1"] < results["micro_f1"]]
    page = pages.rendered(
        "report.html",
        title=title,
        model=predictor.record.model,
        goal=predictor.decisions.goal,
        results=results,
        warnings=[*warnings_of(predictor), *_warnings(results)],
        weakest=[name for _, name in sorted(weak)[:3]],
        labels=labels[:_LABELS],
        precision_recall=np.column_stack([taken * precision / max(1, len(found.true.rows)), precision]).tolist(),
        calibration=np.column_stack(calibration).tolist(),
        bin_sizes=np.sqrt(sizes / sizes.max(initial=1)).tolist(),
        unattended=np.column_stack([rows / len(confidence), right]).tolist(),
        confusions=_confusions(missed, wrong, evaluation.names),
        tree=drawn_tree(predictor),
        mistakes=[*_mistakes(evaluation, wrong, 1, jobs), *_mistakes(evaluation, missed, -1, jobs)],
    )
    with atomic_output(path) as file:
        file.write(page.encode(errors="replace"))


def _warnings(results: dict[str, Any]) -> Iterator[str]:
    if seen := results["seen_in_training"]:
        yield f"It learnt from {seen:,} of these {results['rows']:,} texts, so it will do worse on new ones than here."
    if seen := results.get("against", {}).get("seen_in_training"):
        yield f"The model that it is compared with learnt from {seen:,} of these texts, which flatters that model."
    if "sampled_rows" in results:
        yield "This page is from a random sample of the rows."
    if unseen := results["unseen_labels"]:
        yield f"True labels that it has never learnt count as misses: {listed(unseen)}."
    yield from absent_labels(results["per_label"])
    if results["rows"] < _FEW_ROWS:
        yield "These are few texts to judge by. Go by the ranges, not by the single figures."


def _running_share(scores: Floats, right: Mask) -> tuple[Floats, Floats]:
    """How many are taken, from the highest score down, and the share of them that are right."""
    ranked, hits = np.sort(-scores), np.sort(-scores[right])
    if not len(ranked):
        return np.zeros(0), np.zeros(0)
    cuts = np.concatenate([part[:: len(part) // _POINTS + 1] for part in (hits, ranked, ranked[-1:])])
    cuts = np.unique(np.maximum(cuts, ranked[:10][-1]))
    taken = ranked.searchsorted(cuts, "right").astype(np.float64)
    return taken, hits.searchsorted(cuts, "right") / taken


def _confusions(missed: LabelSets, wrong: LabelSets, names: tuple[str, ...]) -> list[tuple[str, str, int]]:
    first, second = (LabelMatrix.from_sets(sets, names).present.astype(np.int64) for sets in (missed, wrong))
    pairs = (first.T @ second).tocoo()
    commonest = np.argsort(-pairs.data, kind="stable")[:_CONFUSIONS]
    return [(names[pairs.row[at]], names[pairs.col[at]], int(pairs.data[at])) for at in commonest]


def _mistakes(evaluation: Evaluation, errors: LabelSets, sign: int, jobs: int | None) -> Iterator[dict[str, Any]]:
    """The surest, with no text or label twice."""
    predictor, names = evaluation.predictor, np.array(evaluation.names, object)
    errors = errors.where(errors.labels < len(predictor.labels))
    logits = evaluation.prediction.calibrated().at(errors.rows, errors.labels)
    order = np.argsort(-sign * logits, kind="stable")
    for column in (errors.rows, errors.labels):
        order = order[np.sort(np.unique(column[order], return_index=True)[1])]
    for at in order[:_MISTAKES]:
        row, label = errors.rows[at : at + 1], errors.labels[at : at + 1]
        text = evaluation.texts[int(row[0])][: explain.MAX_CHARACTERS]
        (about,) = explain.explain(predictor, text, label, jobs)["labels"]
        true, given = (
            sets.take(row).named(names)[0] for sets in (evaluation.truth.present, evaluation.prediction.sets)
        )
        if len(text) == explain.MAX_CHARACTERS:
            about["reasons"] = [f"The marks are from the first {len(text):,} characters alone."]
        about |= {"predicted": sign > 0, "probability": float(sigmoid(logits[at]))}
        yield about | {"parts": explain.excerpt(about["marked"], _EXCERPT), "true": true, "given": given}
