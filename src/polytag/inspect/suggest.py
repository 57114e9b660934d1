"""The unlabelled texts that are most worth labelling next."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from polytag.arrays import Floats, Ints, sigmoid
from polytag.data.splits import fingerprints, first_copies
from polytag.errors import SettingError
from polytag.predictor import Predictor
from polytag.scores import Scores
from polytag.texts import Texts
from polytag.words import words

MOST_SUGGESTIONS = 10_000
_CANDIDATES = 10  # for each suggestion
_LABELS = 16  # of a text, the most probable
_PRIOR_COUNT = 2.0
_DOUBT_POWER = 0.6
_NEW_WORD = 10.0
_SEEN_ONCE = 0.3
_FRESH = 0.95  # of its recorded worth: near enough to need no second look
_COMPARED_CHARACTERS = 2000


class Pool:
    """Takes texts a batch at a time, and keeps only those that could be chosen."""

    def __init__(self, predictor: Predictor, count: int, jobs: int | None = None) -> None:
        if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_SUGGESTIONS:
            raise SettingError(f"Ask for 1 to {MOST_SUGGESTIONS:,} suggestions, not {count!r}.")
        self._predictor, self._count, self._jobs = predictor, count, jobs
        self._examples = np.array(predictor.record.label_counts) + _PRIOR_COUNT
        self.texts: list[str] = []
        self._scores: list[Scores] = []
        self._prints = np.zeros(0, np.uint64)

    def add(self, texts: Texts) -> Ints:
        """Which of the texts held so far, followed by these, are still held."""
        prints, held = np.concatenate([self._prints, fingerprints(texts)]), len(self.texts)
        texts = self.texts + list(texts)
        usable = first_copies(prints) & ~np.isin(prints, self._predictor.record.fingerprints)
        rows = np.flatnonzero(usable & np.array([bool(text.strip()) for text in texts], bool))
        parts = self._predictor.parts([texts[row] for row in rows[held:]], scores=True, jobs=self._jobs)
        scores = Scores.stack(self._scores + [part.calibrated().shortlisted(_LABELS) for part in parts])
        worth = _doubt(sigmoid(scores.logits), self._examples[scores.cell_labels()])
        # The most doubtful may all be alike, so as many again are kept by their hashes: a fair sample of the rest.
        most = _CANDIDATES * self._count
        best = np.union1d(np.argsort(-worth, kind="stable")[:most], np.argsort(prints[rows])[:most])
        self._scores, rows = [scores.take(best)], rows[best]
        self.texts, self._prints = [texts[row] for row in rows], prints[rows]
        return rows

    def chosen(self) -> Ints:
        """Positions in `texts`, best first. Each choice makes its labels less rare, its words less new, and texts
        like it less useful."""
        if not self.texts:
            return np.zeros(0, np.int64)
        scores, reader = self._scores[0], TfidfVectorizer(analyzer=_some_words)
        vectors = reader.fit_transform(self.texts)
        by_word, has = vectors.T.tocsr(), vectors.sign()
        # An unknown word is worth learning as far as other texts have it too.
        new = ~self._predictor.model.knows(reader.get_feature_names_out().tolist())
        news = _NEW_WORD * new * np.sqrt((np.diff(by_word.indptr) - 1) / len(scores))
        labels, chances, examples = scores.cell_labels(), sigmoid(scores.logits), self._examples.copy()
        usual, unlike, chosen = _doubt(chances, examples[labels]).mean() + 1e-12, np.ones(len(scores)), list[int]()
        worth = _doubt(chances, examples[labels]) / usual + has @ news
        while len(chosen) < min(self._count, len(scores)):
            # Worth only falls, so a text that still leads once it is brought up to date is the best.
            row = int((worth * unlike).argmax())
            own_words = vectors.indices[vectors.indptr[row] : vectors.indptr[row + 1]]
            current = _doubt(chances[row], examples[labels[row]]) / usual + news[own_words].sum()
            if current < _FRESH * worth[row]:
                worth[row] = current
                continue
            chosen.append(row)
            examples[labels[row]] += chances[row]
            news[own_words] *= _SEEN_ONCE
            unlike, worth[row] = np.minimum(unlike, 1.001 - (vectors[row] @ by_word).toarray()[0]), -np.inf
        return np.array(chosen)


def _some_words(text: str) -> list[str]:
    """Without numbers, which tell apart texts that are otherwise the same."""
    return [word for word in words(text[:_COMPARED_CHARACTERS]) if not any(map(str.isdigit, word))] or ["0"]


def _doubt(chances: Floats, examples: Floats) -> Floats:
    """Summed over the labels. One more example teaches most about a label that has few."""
    doubt: Floats = ((chances.astype(np.float64) * (1 - chances)) ** _DOUBT_POWER / examples).sum(-1)
    return doubt
