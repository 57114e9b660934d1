"""How much each word of a text moves a model's scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask
from polytag.scores import Scores
from polytag.texts import Texts
from polytag.words import WORDS_AND_SYMBOLS

_MOST_TRIALS = 48  # of words; with more, as many passages are tried first


class Evidence(NamedTuple):
    spans: Ints  # (pieces, 2) where each word or phrase starts and ends, in characters
    weights: Floats  # (pieces, labels) in the model's own logits
    base: Floats | None = None  # (labels,) where they are exact: what they add to, to make the score


def by_deletion(score: Callable[[Texts], Scores], text: str, labels: Ints) -> Evidence:
    """A word's weight is how far the score falls without it, shared among its occurrences."""
    spans = np.array([found.span() for found in WORDS_AND_SYMBOLS.finditer(text)], np.int64).reshape(-1, 2)
    numbers: dict[str, int] = {}
    word = np.array([numbers.setdefault(text[a:b].casefold(), len(numbers)) for a, b in spans.tolist()], np.int64)

    def falls(deletions: list[Mask]) -> Floats:
        scores = score([text, *(without(text, spans[gone]) for gone in deletions)])
        logits = np.maximum(scores.at(np.arange(len(scores))[:, None], labels), scores.logits.min(1, keepdims=True))
        found: Floats = logits[0] - logits[1:]
        return found

    tried = np.unique(word)
    if len(tried) > _MOST_TRIALS:
        passage = np.arange(len(spans)) * (_MOST_TRIALS // 2) // len(spans)
        effects = abs(falls([passage == at for at in range(_MOST_TRIALS // 2)]))
        promise = (effects / np.maximum(effects.max(0), 1e-9)).max(1, initial=0)[passage]
        lengths = np.diff(spans)[:, 0]  # within a passage, longer words tend to be rarer
        tried = np.array(list(dict.fromkeys(word[np.lexsort((-lengths, -promise))].tolist()))[:_MOST_TRIALS])
    weights = np.zeros((len(spans), len(labels)))
    for number, fall in zip(tried, falls([word == number for number in tried]), strict=True):
        weights[word == number] = fall / (word == number).sum()
    return Evidence(spans, weights)


def without(text: str, spans: Ints) -> str:
    """`spans` are in order."""
    edges = [0, *spans.ravel().tolist(), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
