"""Findings in plain words, for the commands that share them."""

from typing import TYPE_CHECKING, Any

from polytag.cli.output import note, say, say_table

if TYPE_CHECKING:
    from polytag.predictor import Predictor

NAMES = {
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
    "micro_precision": "precision",
    "micro_recall": "recall",
    "samples_f1": "per-text F1",
    "exact_match": "exact match",
    "jaccard": "Jaccard",
    "hamming_loss": "Hamming loss",
}
_SOURCES = {
    "held-out": "held-out rows",
    "dev": "dev rows",
    "newest": "newest rows",
    "given": "of the rows given",
    "teacher": "held-out texts",
}
_HEADLINE = ("micro_f1", "macro_f1", "micro_precision", "micro_recall", "exact_match")
_SMALL = 1000
_GOAL_ROWS = {"samples-f1": ("samples_f1",), "hamming": ("hamming_loss",)}


def number(metric: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.{4 if metric == 'hamming_loss' else 3}f}"


def span(metric: str, interval: list[float], sign: str = "") -> str:
    return " to ".join(number(metric, end, sign) for end in interval)


def note_warnings(predictor: "Predictor") -> None:
    from polytag.describe import warnings_of

    note(*(f"Warning: {warning}" for warning in warnings_of(predictor)))


def say_metrics(names: tuple[str, ...], metrics: dict[str, Any], intervals: dict[str, Any]) -> None:
    rows = ([NAMES[name], number(name, metrics[name]), span(name, intervals[name])] for name in names)
    say_table(["", "score", "95% interval"], rows)


def say_quality(described: dict[str, Any]) -> None:
    """The estimate and the guarantees, and a minimum number of labels that the user did not ask for."""
    estimate = described["estimate"]
    if estimate["source"] == "none":
        say("It learnt from the labels' names alone, so its scores are uncalibrated.")
        return
    rows = f"{estimate['rows']:,} {_SOURCES[estimate['source']]}"
    if "metrics" in estimate:
        how = "" if described["guarantees"] else " that chose no setting"
        how = ", if the teacher's probabilities are right" if estimate["source"] == "teacher" else how
        say(f"Expected quality, from {rows}{how}:")
        say_metrics(_HEADLINE + _GOAL_ROWS.get(described["optimize"], ()), estimate["metrics"], estimate["intervals"])
        if estimate["source"] == "held-out" and described["rows"] < _SMALL and "c" in described["settings"]:
            say("The saved model learnt from those rows too, so on a file this small it is likely to do better.")
    else:
        say("Too few rows could be held out to estimate quality. Label more texts: a few hundred, if you can.")
    for guarantee in described["guarantees"]:
        of = f" of {guarantee['label']}" if guarantee["label"] else ""
        verdict = f"is at least {guarantee['asked']:g}"
        if not guarantee["holds"]:
            supported = int(guarantee["supported"] * 1000) / 1000
            verdict = f"is only known to be at least {supported:g}, not {guarantee['asked']:g}"
        say(f"With 95% confidence, {guarantee['measure']}{of} on new texts {verdict}.")
    if (fewest := described["min_labels"]) and "min_labels" not in described["rules"]:
        has, gets = ("a label", "one") if fewest == 1 else (f"{fewest} labels or more", fewest)
        say(f"Every training row has {has}, so every text gets at least {gets}. The rule min_labels = 0 stops this.")
