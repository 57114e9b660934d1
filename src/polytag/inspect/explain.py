"""Why a text got its labels: the words, the other labels and the rules that decided."""

from dataclasses import replace
from typing import Any

import numpy as np

from polytag.arrays import Floats, Ints, sigmoid
from polytag.decide.constraints import Constraints
from polytag.decide.decisions import Decisions
from polytag.errors import DataError
from polytag.labels.sets import LabelSets
from polytag.models.evidence import Evidence
from polytag.predictor import Predictor
from polytag.scores import Scores

MAX_CHARACTERS = 100_000
_NEAR_MISSES = 3
_NEAR = 0.25  # of a label's threshold
_PIECES = 6  # for, and against
_SLIGHT = 0.05  # of the strongest piece
_RELATED = 5


def explain(predictor: Predictor, text: str, labels: Ints | None = None, jobs: int | None = None) -> dict[str, Any]:
    """For `labels`, or else for those predicted and the near misses."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise DataError(f"Give one text to explain, as a string of at most {MAX_CHARACTERS:,} characters.")
    decisions, raw = predictor.decisions, predictor.model.score([text], jobs)
    calibrated, width = decisions.calibration.apply(raw), len(predictor.labels)
    unruled = replace(decisions, constraints=Constraints(width, 0, width))
    chosen, free = decisions.choose(raw, calibrated), unruled.choose(raw, calibrated)
    probabilities = sigmoid(calibrated.to_dense()[0])
    if labels is None:
        labels = _worth_showing(probabilities, decisions.thresholds, chosen.labels, free.labels)
    evidence = predictor.model.evidence(text, labels, jobs)
    others, without_others = _without_each(unruled, raw, probabilities)

    def about(at: int, label: int) -> dict[str, Any]:
        predicted, by_itself = label in chosen.labels, label in free.labels
        thresholded = decisions.goal.uses_thresholds or decisions.own[label]
        rule = None if predicted == by_itself else _rule(predictor, label, chosen, free)
        related = [
            predictor.labels[other]
            for other, then in zip(others, without_others, strict=True)
            if other != label and (label in then) != by_itself and not rule
        ]
        reasons = [f"{'Added' if predicted else 'Removed'} by a rule: {rule}."] * bool(rule)
        reasons += [f"It would {'not ' * predicted}be predicted if {other} scored low." for other in related]
        return {
            "label": predictor.labels[label],
            "predicted": predicted,
            "probability": float(probabilities[label]),
            "threshold": float(decisions.thresholds[label]) if thresholded else None,
            "score": float(raw.at(np.zeros(1, np.int64), np.array([label]))[0]),
            "base": None if evidence.base is None else float(evidence.base[at]),
            **_pieces(text, evidence, at),
            "rule": rule,
            "related": related,
            "reasons": reasons,
        }

    return {
        "text": text,
        "method": "deletion" if evidence.base is None else "exact",
        "predicted": chosen.named(predictor.names)[0],
        "confidence": float(decisions.confidence(calibrated, chosen)[0]),
        "labels": [about(at, label) for at, label in enumerate(labels.tolist())],
    }


def excerpt(parts: list[tuple[str, float]], length: int) -> list[tuple[str, float]]:
    """About `length` characters of a marked text, around its strongest mark."""
    ends = np.cumsum([len(part) for part, _ in parts]).tolist()
    middle = ends[int(np.argmax([abs(weight) for _, weight in parts]))] if len(parts) > 1 else 0
    first = max(0, min(middle - length // 2, ends[-1] - length))
    kept = [
        (part[max(0, first - end + len(part)) : max(0, first + length - end + len(part))], weight)
        for (part, weight), end in zip(parts, ends, strict=True)
    ]
    return [("…" * (first > 0), 0.0), *(part for part in kept if part[0]), ("…" * (first + length < ends[-1]), 0.0)]


def _marked(text: str, words: list[dict[str, Any]]) -> list[tuple[str, float]]:
    """The whole text in parts, each with its weight as a share of the strongest; slight ones get 0."""
    strongest, parts, at = max((abs(word["weight"]) for word in words), default=0), [], 0
    for word in words:
        if word["start"] >= at and abs(word["weight"]) > 3 * _SLIGHT * strongest:
            parts += [(text[at : word["start"]], 0.0), (text[word["start"] : word["end"]], word["weight"] / strongest)]
            at = word["end"]
    return [*parts, (text[at:], 0.0)]


def _worth_showing(probabilities: Floats, thresholds: Floats, chosen: Ints, free: Ints) -> Ints:
    ranked = np.argsort(-probabilities, kind="stable")
    decided = np.isin(ranked, np.union1d(chosen, free))
    others = ranked[~decided]
    near = others[(probabilities[others] > _NEAR * thresholds[others]) | ((others == ranked[0]) & (not len(chosen)))]
    shown = np.concatenate([ranked[decided], near[:_NEAR_MISSES]])
    return shown[np.argsort(~np.isin(shown, chosen), kind="stable")]


def _pieces(text: str, evidence: Evidence, at: int) -> dict[str, Any]:
    """The strongest words and phrases, and every word with its share of the phrases that it is in."""
    spans, weights = evidence.spans, evidence.weights[:, at]
    pieces: dict[str, dict[str, Any]] = {}
    for (start, end), weight in zip(spans.tolist(), weights.tolist(), strict=True):
        piece = pieces.setdefault(text[start:end].casefold(), {"text": text[start:end], "weight": 0.0, "spans": {}})
        piece["weight"] += weight
        piece["spans"][start, end] = None
    ranked = sorted(pieces.values(), key=lambda piece: -abs(piece["weight"]))
    strong = [piece for piece in ranked if abs(piece["weight"]) > _SLIGHT * abs(ranked[0]["weight"])]
    strong = [piece | {"spans": list(map(list, piece["spans"]))} for piece in strong]
    # The shortest span from each start is a word. A phrase shares its start with one word and its end with another.
    words = np.unique(spans, axis=0)
    words = words[np.diff(words[:, 0], prepend=-1) > 0]
    ends = words[:, 0].searchsorted(spans[:, 0]), words[:, 0].searchsorted(spans[:, 1]) - 1
    shares = sum(np.bincount(end, weights / 2, len(words)) for end in ends)
    weighed = [
        {"start": start, "end": end, "weight": weight}
        for (start, end), weight in zip(words.tolist(), np.asarray(shares).tolist(), strict=True)
    ]
    return {
        "for": [piece for piece in strong if piece["weight"] > 0][:_PIECES],
        "against": [piece for piece in strong if piece["weight"] < 0][:_PIECES],
        "words": weighed,
        "marked": _marked(text, weighed),
    }


def _without_each(decisions: Decisions, raw: Scores, probabilities: Floats) -> tuple[list[int], list[list[int]]]:
    """The strongest labels, and what would be predicted if each had scored as an ordinary absent label does."""
    others = [label for label in np.argsort(-probabilities)[:_RELATED].tolist() if probabilities[label] > 0.1]
    if not others:
        return [], []
    trials = raw.take(np.zeros(len(others), np.int64))
    struck = trials.cell_labels() == np.array(others, np.int64)[:, None]
    trials = replace(trials, logits=np.where(struck, np.quantile(raw.logits, 0.25, method="lower"), trials.logits))
    return others, decisions.choose(trials, decisions.calibration.apply(trials)).named(np.arange(raw.width))


def _rule(predictor: Predictor, label: int, chosen: LabelSets, free: LabelSets) -> str:
    """A rule that would be broken if this label alone went back to what the scores say."""
    limits, names = predictor.decisions.constraints, predictor.labels
    flipped = np.setxor1d(chosen.labels, [label])
    rules = [
        *((pair, f"{names[pair[0]]} implies {names[pair[1]]}") for pair in limits.implies),
        *((group, f"at most one of {', '.join(names[at] for at in group)}") for group in limits.excludes),
        *((group, f"exactly one of {', '.join(names[at] for at in group)}") for group in limits.one_of),
    ]
    broken = limits.breaches(LabelSets(np.zeros_like(flipped), flipped, 1))[0]
    for (members, words), breaks in zip(rules, broken, strict=True):
        if breaks and label in members:
            return words
    if label in free.labels and len(flipped) > limits.most:
        return f"every text gets at most {limits.most}"
    if label not in free.labels and len(flipped) < limits.fewest:
        return f"every text gets at least {limits.fewest}"
    return "the rules change a label that goes with it"
