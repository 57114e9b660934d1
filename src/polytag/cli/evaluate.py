"""`polytag evaluate`"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polytag.cli.options import DataFile, Jobs, Json, ModelFile, Reading, assignments, hint_of
from polytag.cli.output import note, say, say_json, say_table
from polytag.cli.wording import NAMES, number, say_metrics, span
from polytag.data.options import Trained
from polytag.errors import SettingError
from polytag.settings import unknown_name

if TYPE_CHECKING:
    from polytag.training import Examples

_LABELS_SHOWN = 40
_SIGNIFICANCE = 0.05
_GAIN = "_gain"


def evaluate(
    model: ModelFile,
    data: DataFile,
    reading: Reading,
    json: Json = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of findings.")] = None,
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Compare with this model, row by row.")] = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METRIC=VALUE",
            help="Exit with status 1 if the metric is worse than VALUE, or significantly worse than the --against "
            "model's. `micro_f1_gain=-0.01` limits the difference itself. Repeatable.",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Measure a tagger on labelled rows."""
    from polytag.evaluate.metrics import absent_labels
    from polytag.evaluate.streaming import evaluate_chunks
    from polytag.predictor import Predictor

    gates = _gates(fail_under or [], against is not None)
    if report:
        from polytag.inspect.report import check_report, write_report

        check_report(report, [model, data, against, reading.labels_file])
    predictor, other = Predictor.load(model), Predictor.load(against) if against else None
    evaluation, results = evaluate_chunks(predictor, _chunks(data, reading, hint_of(predictor)), jobs)
    if "sampled_rows" in results:
        note(f"Ranking, calibration, --against and --report use a sample of {results['sampled_rows']:,} rows.")
    if other:
        results["against"] = evaluation.against(other, jobs)
    for path, found in ((model, results), (against, results.get("against"))):
        if found and found["seen_in_training"]:
            note(
                f"Warning: {found['seen_in_training']:,} of these {results['rows']:,} texts also occur in the "
                f"training data of {path}, which flatters its scores."
            )
    if unseen := results["unseen_labels"]:
        shown = ", ".join(list(unseen)[:10]) + ", ..." * (len(unseen) > 10)
        note(f"Labels that the model has not learnt count as misses ({sum(unseen.values()):,} in all): {shown}.")
    note(*absent_labels(results["per_label"]))
    if report:
        write_report(report, evaluation, results, model.name, jobs)
        note(f"Wrote {report}. It quotes some of the texts.")
    if json:
        say_json(results)
    else:
        _show(results, against)
    if failures := list(_failures(gates, results)):
        note(*(f"Failed: {failure}" for failure in failures))
        raise typer.Exit(1)


def _chunks(data: Path, reading: Reading, hint: Trained) -> Iterator[tuple["Examples", bool]]:
    from polytag.data.reader import read_chunks
    from polytag.training import Examples

    count = rows = 0
    for count, dataset in enumerate(read_chunks(data, reading.options(), hint), 1):
        rows += len(reading.as_truth(dataset, hint))
        if count == 1:
            note(*dataset.summary())
        yield Examples(dataset.texts, dataset.targets), dataset.one_column_per_label
    if count > 1:
        note(f"The rest was read in the same way: {rows:,} rows in all.")


def _gates(given: list[str], compared: bool) -> dict[str, float]:
    from polytag.evaluate.metrics import METRICS
    from polytag.evaluate.ranking import RANKING_METRICS

    gates = {}
    for name, text in assignments(given).items():
        if name not in (*METRICS, *RANKING_METRICS, *(metric + _GAIN for metric in METRICS)):
            raise unknown_name("metric", name, [*METRICS, *RANKING_METRICS])
        if name.endswith(_GAIN) and not compared:
            raise SettingError(f"{name} is the gain over another model. Name that model with --against.")
        try:
            gates[name] = float(text)
        except ValueError:
            gates[name] = math.nan
        if not -name.endswith(_GAIN) <= gates[name] <= 1:
            raise SettingError(
                f"--fail-under {name} takes a number from 0 to 1, not {text!r}. To allow a small loss against "
                "another model, write micro_f1_gain=-0.01."
            )
    return gates


def _failures(gates: dict[str, float], results: dict[str, Any]) -> Iterator[str]:
    from polytag.evaluate.metrics import improvement

    for name, limit in gates.items():
        metric = name.removesuffix(_GAIN)
        test = results.get("against", {}).get("metrics", {}).get(metric)
        gain = improvement(metric, test["difference"], 0) if test else 0
        if name != metric:
            if gain < limit:
                yield f"{name} is {gain:+.4f}, under {limit:+g}."
        elif results[name] is None:
            yield f"{name} cannot be measured on these rows."
        elif improvement(name, results[name], limit) < 0:
            yield f"{name} is {results[name]:.4f}, worse than {limit:g}."
        elif gain < 0 and test["p_value"] < _SIGNIFICANCE:
            yield f"{name} is {-gain:.4f} worse than the other model's (p = {test['p_value']:.3f})."


def _show(results: dict[str, Any], against: Path | None) -> None:
    say(f"On {results['rows']:,} rows:")
    say_metrics(tuple(NAMES), results, results["intervals"])
    say("", "Ranking by probability:")
    ranking = {"AUC": "micro_auc", "average precision": "micro_average_precision"}
    ranking |= {
        f"{short}@{k}": f"{name}_at_{k}" for short, name in (("P", "precision"), ("nDCG", "ndcg")) for k in (1, 3, 5)
    }
    say_table(list(ranking), [[results[name] for name in ranking.values()]], 0)
    say("", "Tagging unattended, the surest rows first:")
    for level in results["unattended"]:
        how = f" (predict --review-below {math.floor(level['review_below'] * 1000) / 1000:g})" if level["share"] else ""
        say(f"  {level['share']:.0%} of rows at {level['exact_match']:.0%} exact match{how}")
        if level["assured_share"] < 0.9 * level["share"]:
            say(f"    but only {level['assured_share']:.0%} once luck is allowed for")
    if "edge_f1" in results:
        say(
            "",
            f"The label tree's edges have F1 {results['edge_f1']:.3f}. If all were right, 1 - Hamming loss would be "
            f"{results['oracle_edge_accuracy']:.3f}.",
        )
    say("", "By label:")
    columns = ["support", "predicted", "precision", "recall", "f1"]
    labels = sorted(results["per_label"].items(), key=lambda pair: -pair[1]["support"])
    say_table(
        ["label", *columns],
        ([name, *(row[column] for column in columns)] for name, row in labels[:_LABELS_SHOWN]),
    )
    if len(labels) > _LABELS_SHOWN:
        say(f"  ... and {len(labels) - _LABELS_SHOWN:,} rarer ones, which --json lists.")
    if against:
        say("", f"Against {against}:")
        tests = results["against"]["metrics"]
        say_table(
            ["", "other", "difference", "95% interval", "p", "this one is"],
            (_compared(name, tests[name]) for name in NAMES),
        )


def _compared(name: str, test: dict[str, Any]) -> list[Any]:
    from polytag.evaluate.metrics import improvement

    verdict = "better" if improvement(name, test["difference"], 0) > 0 else "worse"
    return [
        NAMES[name],
        number(name, test["other"]),
        number(name, test["difference"], "+"),
        span(name, test["interval"], "+"),
        test["p_value"],
        verdict if test["p_value"] < _SIGNIFICANCE else "not clearly different",
    ]
